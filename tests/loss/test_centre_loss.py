import pytest
import torch

from uod_plugin.loss.centre_loss import CentreLoss, assign
from uod_plugin.nn import LightDetect

STRIDES, GRIDS = [4, 8, 16, 32], [(32, 64), (16, 32), (8, 16), (4, 8)]


@pytest.mark.parametrize(
    ("side", "levels"), [(2, {4}), (12, {4}), (20, {4, 8}), (40, {8, 16}), (120, {16, 32}), (600, {32})]
)
def test_a_box_of_any_size_is_learnt_at_the_levels_that_suit_it(side, levels):
    _, _, centre, stride = assign(torch.tensor([[101.0, 61, side, side]]), torch.tensor([0]), STRIDES, GRIDS)
    assert set(stride.tolist()) == levels
    assert ((centre - torch.tensor([101, 61])).abs().amax(1) <= 1.5 * stride).all()


def test_no_cell_learns_two_boxes_and_each_box_keeps_some():
    boxes = torch.tensor([[100.0, 60, 30, 30], [106, 60, 30, 30], [100, 60, 30, 30], [255, 127, 10, 10]])
    slot, label, _, _ = assign(boxes, torch.tensor([0, 0, 1, 1]), STRIDES, GRIDS)
    assert len(set(slot.tolist())) == len(slot) and set(label.tolist()) == {0, 1, 2, 3}


def test_minimising_the_loss_makes_the_heads_own_decoding_give_the_label():
    torch.manual_seed(0)
    head = LightDetect([8] * 4, 3, torch.nn.ReLU())
    head.stride = torch.tensor(STRIDES, dtype=torch.float)
    cells = sum(rows * columns for rows, columns in GRIDS)
    logs, logits = torch.zeros(2, 4, cells, requires_grad=True), torch.full((2, 3, cells), -4.0, requires_grad=True)
    batch = {"bboxes": torch.tensor([[0.4, 0.5, 0.2, 0.25]]), "cls": torch.tensor([[2.0]]), "batch_idx": torch.ones(1)}
    loss, optimiser = CentreLoss(head, 1, 1, 0, None), torch.optim.Adam([logs, logits], 0.06)
    for _ in range(200):
        raw = {"boxes": logs.exp(), "scores": logits, "feats": [torch.zeros(2, 8, *grid) for grid in GRIDS]}
        optimiser.zero_grad()
        loss(raw, batch)[0].sum().backward()
        optimiser.step()
    empty, found = head._inference(raw).detach()
    best = found[:, found[6].argmax()]
    assert best[:4].tolist() == pytest.approx([102.4, 64, 51.2, 32], abs=2)
    assert best[6] > 0.7 > 0.05 > max(empty[4:].max(), found[4:6].max())


def test_nothing_is_learnt_in_an_ignored_region_apart_from_its_labels():
    head = LightDetect([8] * 4, 1, torch.nn.ReLU())
    head.stride = torch.tensor(STRIDES, dtype=torch.float)
    cells = sum(rows * columns for rows, columns in GRIDS)
    logits, negatives = torch.zeros(1, 1, cells, requires_grad=True), torch.ones(GRIDS[0])
    negatives[:, :32], negatives[16:, 32:] = 0, 0.25
    raw = {"boxes": torch.ones(1, 4, cells), "scores": logits, "feats": [torch.zeros(1, 8, *grid) for grid in GRIDS]}
    box = {"bboxes": torch.tensor([[42 / 256, 42 / 128, 6 / 256, 6 / 128]]), "cls": torch.zeros(1, 1)}
    CentreLoss(head, 1, 1, 0, None)(raw, {**box, "batch_idx": torch.zeros(1), "negatives": [negatives]})[
        0
    ].sum().backward()
    finest, coarsest = logits.grad[0, 0, : 32 * 64].view(32, 64), logits.grad[0, 0, -32:].view(4, 8)
    assert finest[:, :32].nonzero().tolist() == [[10, 10]] and not coarsest[:, :4].any()
    assert finest[20, 40] == pytest.approx(finest[5, 40] / 4) and finest[5, 40] > 0
