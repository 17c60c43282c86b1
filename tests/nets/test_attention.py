import pytest
import torch
from torch import nn
from torch.testing import assert_close

from course_lib import CourseError
from course_lib.nets.attention import Attention
from course_lib.ops.attention import SCORES, self_attention

QKV = ("query", "key", "value")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("heads", [1, 3])
@pytest.mark.parametrize("other_channels", [None, 5])
def test_agrees_with_torchs_multihead_attention(heads, other_channels, device):
    ours = Attention(6, other_channels, heads).to(device)
    widths = dict(kdim=other_channels, vdim=other_channels)
    theirs = nn.MultiheadAttention(6, heads, bias=False, batch_first=True, device=device, **widths)
    matrices = {f"{name[0]}_proj_weight": getattr(ours, name).weight for name in QKV}
    if other_channels is None:
        matrices = {"in_proj_weight": torch.cat(list(matrices.values()))}
    theirs.load_state_dict(matrices | {"out_proj.weight": ours.output.weight})

    x = torch.randn(2, 6, 3, 4, device=device)
    other = torch.randn(2, 5, 2, 5, device=device) if other_channels else None
    rows, s = (maps.flatten(2).mT for maps in (x, x if other is None else other))
    y, weights = theirs(rows, s, s, average_attn_weights=False)
    y = y.mT.reshape(x.shape)
    assert_close(ours(x, other), y)
    assert_close(ours(x, other, need_weights=True), (y, weights))


@pytest.mark.parametrize("score", SCORES)
def test_one_head_is_the_operation_with_its_last_two_matrices_joined(score):
    layer, x = Attention(4, score=score, temperature=0.3), torch.randn(2, 4, 3, 3)
    w_query, w_key, w_value = (getattr(layer, name).weight.T for name in QKV)
    y = self_attention(x, w_query, w_key, w_value @ layer.output.weight.T, score, 0.3)
    assert_close(layer(x), y)
    assert_close(layer(x, need_weights=True)[0], y)


@pytest.mark.parametrize("need_weights", [False, True])
def test_the_square_matrix_is_kept_only_when_it_is_asked_for(need_weights, device):
    layer, x = Attention(6, heads=2).to(device), torch.randn(1, 6, 16, 16, device=device)
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), lambda t: t):
        layer(x, need_weights=need_weights)
    assert (max(sizes) >= 256**2) == need_weights


def test_the_path_with_weights_has_second_derivatives():
    layer = Attention(2).double()
    x = torch.randn(1, 2, 2, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: layer(x, need_weights=True)[0], x)


def test_heads_must_divide_the_channels():
    with pytest.raises(CourseError, match="6 channels between 4 heads"):
        Attention(6, heads=4)
