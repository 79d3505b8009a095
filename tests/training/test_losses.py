"""What each loss counts."""

from typing import get_args, get_type_hints

import numpy as np
import pytest
import torch
from pictures import spots

from anynoise.training.objectives import LOSSES, balanced, faint_spots, no_false_spots, photometric
from anynoise.training.recipe import Run

NOISE = 0.02
CENTRES = 12 + 24 * np.indices((4, 4)).reshape(2, -1).T


def patch(plane):
    return torch.tensor(plane).float().expand(1, 3, -1, -1)


def surcharge(error, target, loss=photometric, plain=balanced):
    """What a loss adds to a plainer one for this error, beyond what it adds for none."""
    noisy = target + NOISE * torch.randn(target.shape, generator=torch.Generator().manual_seed(0))
    wrong, right = (loss(y, target, noisy) - plain(y, target, noisy) for y in (target + error, target))
    return float(wrong - right)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bias_in_spots_costs_more_than_a_scatter_of_the_same_size(sign):
    stars = patch(10 * NOISE * spots((96, 96), CENTRES, 2.5))
    either_way = torch.where(torch.arange(96) < 48, 0.1, -0.1)
    assert surcharge(sign * 0.1 * stars, stars) > 2 * surcharge(either_way * stars, stars) > 0.05


@pytest.mark.parametrize(
    "scene",
    [NOISE * spots((96, 96), CENTRES, 2.5), np.indices((96, 96))[0] // 12 % 2, np.ones((96, 96))],
    ids=["spots lost in the noise", "bars", "flat"],
)
def test_other_scenes_cost_nothing_extra(scene):
    assert surcharge(NOISE, patch(scene)) == pytest.approx(0, abs=1e-6)


def test_washed_out_stars_and_drawn_ones_cost_extra():
    stars, none = patch(4 * NOISE * spots((96, 96), CENTRES, 2.5)), patch(np.zeros((96, 96)))
    tint = torch.tensor([0.4, 0, -0.4]).view(3, 1, 1)
    assert surcharge(-0.5 * tint * stars, (1 + tint) * stars, faint_spots, photometric) > 0.05
    assert surcharge(patch(NOISE * spots((96, 96), [(40, 40)], 2.5)), none, faint_spots, photometric) > 0.4


@pytest.mark.parametrize("height, cost", [(0.1, 0), (0.35, 0.4)])
def test_only_a_visible_false_spot_costs_more_still(height, cost):
    drawn, none = patch(height * NOISE * spots((96, 96), [(40, 40)], 2.5)), patch(np.zeros((96, 96)))
    assert surcharge(drawn, none, no_false_spots, faint_spots) == pytest.approx(cost, abs=0.02)


@pytest.mark.parametrize("name", get_args(get_type_hints(Run)["loss"]))
@pytest.mark.parametrize("side", [4, 32])
def test_a_perfect_result_for_a_clean_patch_has_no_gradient(name, side):
    clean = patch(spots((side, side), [(2, 2)], 2.5))
    output = clean.clone().requires_grad_()
    LOSSES[name](output, clean, clean).backward()
    assert not output.grad.any()
