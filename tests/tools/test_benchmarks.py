import pytest
import torch

from course_lib.methods import METHODS
from course_lib.training.hardware import Hardware

pytest.importorskip("resource", reason="the benchmark runs on Linux")
from benchmarks import training


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("pix2pix", [1]),
        ("stargan", [1 / 5, 4 / 5]),  # the generator's turn, and the critic's alone
        ("stylegan2", [1 / 16, 3 / 16, 12 / 16]),  # both regularisers, the path term, neither
    ],
)
def test_each_kind_of_step_counts_as_often_as_it_comes(name, shares):
    found = training.kinds_of_step(name, METHODS[name].presets["paper"])
    assert sorted(found.values()) == pytest.approx(shares)


def test_a_row_names_a_peer_only_where_it_can_be_built_at_that_size(tmp_path):
    for repository in ("yunjey+stargan", "clovaai+stargan-v2"):
        (tmp_path / repository).mkdir()

    def against(name, preset):
        return training.contest(name, preset, Hardware(torch.device("cpu")), tmp_path).against

    assert against("stargan", "cpu") == "yunjey/stargan"
    assert against("stargan2", "paper") == "clovaai/stargan-v2"
    assert against("stargan2", "cpu") == against("cyclegan", "cpu") == "plain float32"
