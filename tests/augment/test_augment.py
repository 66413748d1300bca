import random

import cv2
import numpy as np
import pytest

from uod_plugin.augment.debris import with_debris
from uod_plugin.augment.pasting import cut_out, with_pasted
from uod_plugin.augment.scene import Scene, cropped
from uod_plugin.augment.water import in_other_water

WATER = (120, 100, 40)


@pytest.fixture(autouse=True, params=range(12))
def seed(request):
    random.seed(request.param)
    np.random.seed(request.param)


def scene(fish=True):
    frame = np.full((120, 200, 3), WATER, np.uint8)
    background = np.dstack([frame[..., ::-1], np.zeros((120, 200), np.uint8)])
    if not fish:
        return Scene(frame, background, np.zeros((0, 4)), np.zeros(0))
    cv2.ellipse(frame, (100, 60), (20, 8), 0, 0, 360, (250, 250, 250), -1)
    return Scene(frame, background, np.array([[80.0, 52, 121, 69]]), np.array([3.0]))


def bounds(mask):
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([left, top, left + width, top + height])


def test_a_box_stays_tight_on_its_animal_through_zoom_turns_and_flips():
    sample = cropped(scene(), 320, 0.7, 45, 0.5, 0.5)
    assert sample.classes.tolist() == [3]
    assert sample.xyxy[0] == pytest.approx(bounds(sample.frame[..., 2] > 145), abs=2)


def test_frame_and_background_are_cropped_and_tinted_alike():
    rng = np.random.default_rng(0)
    frame = cv2.resize(rng.integers(60, 200, (6, 10, 3), np.uint8), (200, 120))
    still = Scene(frame, np.dstack([frame[..., ::-1], frame[..., :1]]), np.zeros((0, 4)), np.zeros(0))
    sample = cropped(still, 64, 0.3, 10, 0.5, 0)
    assert np.abs(sample.frame.astype(int) - sample.background[..., 2::-1]).max() <= 1
    tinted = in_other_water(sample)
    assert np.abs(tinted.frame.astype(int) - sample.frame).mean() > 5
    difference = tinted.frame.astype(int) - tinted.background[..., 2::-1]
    assert difference.std((0, 1)).max() < 4.5 and np.abs(difference.mean()) < 10  # grain, and a passing cloud


def test_an_animal_is_cut_along_its_outline():
    [cutout] = cut_out(scene())
    assert cutout.kind == 3
    assert cutout.layers[..., 3].sum() == pytest.approx(np.pi * 20.5 * 8.5, rel=0.15)


def test_an_animal_that_is_part_of_the_background_is_not_cut_out():
    whole = scene()
    background = np.dstack([whole.frame[..., ::-1], whole.background[..., 3]])
    assert not list(cut_out(Scene(whole.frame, background, whole.xyxy, whole.classes)))


@pytest.mark.parametrize("disguise", [False, True])
def test_every_pasted_animal_has_a_tight_box_and_nothing_else_changes(disguise):
    empty = scene(fish=False)
    sample = with_pasted(
        Scene(empty.frame, None, empty.xyxy, empty.classes), [list(cut_out(scene()))], disguise=disguise
    )
    changed = (sample.frame != WATER).any(2)
    assert sample.classes.tolist() == [3] * len(sample.xyxy) != []
    assert (empty.frame == WATER).all()
    assert disguise or (sample.frame >= WATER).all()  # a pale species stays pale
    covered = np.zeros_like(changed)
    for x1, y1, x2, y2 in sample.xyxy.astype(int):
        assert bounds(changed[y1:y2, x1:x2]) == pytest.approx([0, 0, x2 - x1, y2 - y1], abs=2)
        covered[y1:y2, x1:x2] = True
    assert not (changed & ~covered).any()


def test_debris_is_in_both_pictures_and_on_no_animal():
    whole = scene()
    samples = [with_debris(whole) for _ in range(5)]
    assert any((sample.frame != whole.frame).any() for sample in samples)
    for sample in samples:
        assert np.array_equal(sample.frame[52:69, 80:121], whole.frame[52:69, 80:121])
        moved = sample.frame != sample.background[..., 2::-1]
        assert np.array_equal(moved, whole.frame != whole.background[..., 2::-1])
