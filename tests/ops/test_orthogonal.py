import pytest
import torch
from scipy.linalg import polar

from course_lib.ops.orthogonal import orthogonalised


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (32, 3, 2, 2), (6, 6), (1, 5, 4, 4)])
@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_it_nears_scipys_polar_factor_and_keeps_its_length(shape, scale, device):
    torch.manual_seed(0)
    u, s, vt = torch.linalg.svd(torch.randn(shape).flatten(1), full_matrices=False)
    matrix = scale * u * torch.logspace(0, -2, len(s)) @ vt
    found = orthogonalised(matrix.view(shape).to(device)).cpu()
    wanted = torch.tensor(polar(matrix.numpy())[0])
    assert found.shape == shape and torch.isclose(found.norm(), matrix.norm(), rtol=1e-3, atol=0)
    assert torch.cosine_similarity(found.flatten() / scale, wanted.flatten(), dim=0) > 0.96


def test_zero_stays_zero_and_an_overflow_stays_visible():
    assert not orthogonalised(torch.zeros(3, 4)).any()
    assert not orthogonalised(torch.tensor([[torch.inf, 1], [0, 1]])).isfinite().all()
