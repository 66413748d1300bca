"""Suppression, assignment and the letterbox, against torchvision, SciPy and Ultralytics."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from ultralytics.data.augment import LetterBox
from ultralytics.utils.nms import non_max_suppression
from ultralytics.utils.ops import scale_boxes

from uod_plugin.infer import ModelInfo
from uod_plugin.infer.assignment import assign
from uod_plugin.infer.nms import Nms

SEEDS = st.integers(0, 2**32)


@given(SEEDS, st.sampled_from([0.3, 0.7]), st.sampled_from([20, 3000]), st.booleans(), st.booleans())
def test_suppression_keeps_what_ultralytics_keeps(seed, iou, max_det, agnostic, multi_label):
    rng = np.random.default_rng(seed)
    output = np.vstack((rng.uniform(0, 200, (2, 500)), rng.uniform(10, 50, (2, 500)), rng.random((3, 500))))
    options = {"max_det": max_det, "agnostic": agnostic, "multi_label": multi_label}
    [wanted] = non_max_suppression(torch.tensor(output[None]), 0.4, iou, **options)
    np.testing.assert_allclose(Nms(0.4, iou, **options)(output), wanted, atol=1e-4)


def test_a_school_of_a_thousand_is_not_cut_off():
    x, y = np.mgrid[:40, :25].reshape(2, -1) * 20
    output = np.tile(np.float32([x, y, x * 0 + 16, x * 0 + 8, x * 0 + 0.9]), 2)
    assert len(Nms(0.25, 0.45, parts=True)(output)) == 1000


@pytest.mark.parametrize(("parts", "boxes"), [(False, 2), (True, 1)])
def test_a_tail_is_dropped_for_weights_that_ask_for_it(parts, boxes):
    fish, tail, nothing = (150, 120, 100, 40, 0.9), (188, 120, 24, 26, 0.6), (0, 0, 1, 1, 0)
    assert len(Nms(0.25, 0.45, parts)(np.float32([fish, tail, nothing]).T)) == boxes


@given(SEEDS, st.integers(1, 30), st.integers(1, 30), st.sampled_from([0.05, 0.3, 1]))
def test_assignment_is_as_cheap_as_scipy_s(seed, rows, columns, density):
    rng = np.random.default_rng(seed)
    cost, allowed = rng.random((rows, columns)) * 5, rng.random((rows, columns)) < density
    best = [pair for pair in zip(*linear_sum_assignment(np.where(allowed, cost, 1e6))) if allowed[pair]]
    assert sorted(assign(cost, allowed)) == sorted(best)


@given(st.integers(20, 400), st.integers(20, 400), st.sampled_from([96, 224]), st.booleans())
def test_the_letterbox_is_that_of_ultralytics(height, width, imgsz, rect):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    wanted = LetterBox(imgsz, auto=rect)(image=image)
    letterbox = ModelInfo.read({"checkpoint": True, "imgsz": imgsz}).letterbox(image, rect=rect)
    np.testing.assert_array_equal(letterbox.tensor()[0], np.float32(wanted[..., ::-1].transpose(2, 0, 1)) / 255)
    boxes = np.float32([(10, 12, 50, 30), (-5, -5, 500, 500)])
    np.testing.assert_allclose(
        letterbox.to_frame(boxes), scale_boxes(wanted.shape[:2], boxes.copy(), image.shape), 1e-4
    )
