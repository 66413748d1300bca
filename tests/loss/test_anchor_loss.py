import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, one_hot

from uod_plugin.loss.anchor_loss import AnchorLoss
from uod_plugin.loss.assignment import assign
from uod_plugin.loss.priors import fit_priors
from uod_plugin.loss.smoothing import smooth
from uod_plugin.nn import AnchorDetect

PRIORS = torch.tensor([[[10.0, 10], [20, 20]], [[100, 100], [200, 200]]])
STRIDES, GRIDS = [16, 32], [(8, 12), (4, 6)]


def test_smoothing_equals_pytorchs_own():
    logits, classes = torch.randn(5, 6), torch.tensor([0, 5, 2, 2, 3])
    ours = cross_entropy(logits, smooth(one_hot(classes, 6).float(), 0.1))
    assert ours.item() == pytest.approx(cross_entropy(logits, classes, label_smoothing=0.1).item())


def test_smoothing_leaves_background_at_zero():
    assert not smooth(torch.zeros(2, 3, 6), 0.3).any()


def test_a_box_takes_its_cell_and_the_two_nearer_neighbours_for_each_prior_that_fits():
    fine, coarse = assign(torch.tensor([[35.0, 60, 15, 15]]), torch.tensor([0]), PRIORS, STRIDES, GRIDS)
    taken = {(prior, *cell) for prior, cell in zip(fine.prior.tolist(), fine.cell.tolist())}
    assert taken == {(prior, *cell) for prior in (0, 1) for cell in ((2, 3), (1, 3), (2, 4))}
    assert not len(coarse.box)


@given(st.floats(0, 192), st.floats(0, 128), st.floats(0.1, 192), st.floats(0.1, 128))
def test_any_box_gets_a_positive_that_can_reach_its_centre(x, y, width, height):
    matches = assign(torch.tensor([[x, y, width, height]]), torch.tensor([0]), PRIORS, STRIDES, GRIDS)
    assert sum(len(match.box) for match in matches)
    for match, stride in zip(matches, STRIDES):
        offset = torch.tensor([x, y]) / stride - match.cell
        assert ((offset >= -0.5) & (offset <= 1.5)).all()


def test_boxes_in_adjacent_cells_each_keep_their_own():
    boxes = torch.tensor([[30.0, 24, 12, 12], [34, 24, 10, 10]])
    fine, _ = assign(boxes, torch.tensor([0, 0]), PRIORS, STRIDES, GRIDS)
    assert len(fine.slot.unique()) == len(fine.slot)
    owners = {(*cell, box) for cell, box in zip(fine.cell.tolist(), fine.box.tolist()) if cell[1] == 1}
    assert owners == {(1, 1, 0), (2, 1, 1)}


def test_priors_find_the_clusters_that_made_the_boxes():
    truth = np.array([[12, 30], [60, 20], [150, 140]])
    sizes = np.repeat(truth, 200, axis=0) * np.random.default_rng(1).uniform(0.9, 1.1, (600, 2))
    np.testing.assert_allclose(fit_priors(sizes, 3), truth, rtol=0.06)


def test_a_single_box_still_gives_distinct_priors():
    assert len(np.unique(fit_priors(np.array([[40.0, 20.0]]), 6), axis=0)) == 6


def head_and_features():
    torch.manual_seed(0)
    head = AnchorDetect([16, 16], nc=3, anchors=PRIORS.flatten(1).tolist())
    head.stride = torch.tensor(STRIDES).float()
    head.bias_init()
    return head, [torch.randn(2, 16, *grid) for grid in GRIDS]


def test_descending_the_loss_makes_inference_give_the_label_on_a_wide_image():
    head, features = head_and_features()
    batch = {"bboxes": torch.tensor([[0.75, 0.25, 0.125, 0.25]]), "cls": torch.tensor([[2.0]])}
    batch["batch_idx"] = torch.tensor([1.0])
    loss, optimiser = AnchorLoss(head, 5, 1, 0, None), torch.optim.Adam(head.parameters(), 0.02)
    for step in range(200):
        optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / 200)
        optimiser.zero_grad()
        loss(head(features), batch)[0].sum().backward()
        optimiser.step()
    empty, labelled = head.eval()(features)[0]
    best = labelled[:, labelled[6].argmax()]
    assert best[:4].tolist() == pytest.approx([144, 32, 24, 32], abs=1)
    assert best[6] > 0.8 > 0.1 > max(best[4:6].max(), empty[4:].max())


def test_a_batch_without_labels_trains_objectness_and_reaches_every_parameter():
    head, features = head_and_features()
    batch = {"bboxes": torch.zeros(0, 4), "cls": torch.zeros(0, 1), "batch_idx": torch.zeros(0)}
    total, items = AnchorLoss(head, 5, 1, 0.1, None)(head(features), batch)
    total.sum().backward()
    assert items["box_loss"] == items["cls_loss"] == 0 < items["obj_loss"]
    assert all(p.grad.isfinite().all() for p in head.parameters())
