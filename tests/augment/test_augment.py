import random

import cv2
import numpy as np
import pytest

from uod_plugin.augment import cropping, pasting
from uod_plugin.augment.backgrounds import with_made_up_background
from uod_plugin.augment.cropping import Geometry, cropped, packed
from uod_plugin.augment.cutouts import cut_along, cut_out
from uod_plugin.augment.distractors import with_debris, with_flicker, with_marine_snow
from uod_plugin.augment.pasting import with_pasted
from uod_plugin.augment.scene import IGNORED, Scene
from uod_plugin.augment.water import in_grey, in_other_water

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
    samples = (cropped(scene(), (320, 320), 1, Geometry(0.7, 45, 0.5, 0.5)) for _ in range(20))
    sample = next(s for s in samples if len(s.xyxy) and 0 < s.xyxy.min() < s.xyxy.max() < min(s.frame.shape[:2]))
    assert sample.classes.tolist() == [3]
    assert sample.xyxy[0] == pytest.approx(bounds(sample.frame[..., 2] > 145), abs=3)  # a pixel, at full zoom


def test_frame_and_background_are_cropped_and_tinted_alike():
    rng = np.random.default_rng(0)
    frame = cv2.resize(rng.integers(60, 200, (6, 10, 3), np.uint8), (200, 120))
    still = Scene(frame, np.dstack([frame[..., ::-1], frame[..., :1]]), np.zeros((0, 4)), np.zeros(0))
    sample = cropped(still, (64, 64), 1, Geometry(0.3, 10, 0.5, 0))
    assert np.abs(sample.frame.astype(int) - sample.background[..., 2::-1]).max() <= 1
    tinted = in_other_water(sample)
    assert np.abs(tinted.frame.astype(int) - sample.frame).mean() > 5
    difference = tinted.frame.astype(int) - tinted.background[..., 2::-1]
    assert difference.std((0, 1)).max() < 4.5 and np.abs(difference.mean()) < 10  # grain, and a passing cloud


def test_an_animal_is_cut_along_its_outline():
    [cutout] = cut_out(scene())
    assert cutout.class_id == 3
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
        assert bounds(changed[y1:y2, x1:x2]) == pytest.approx(
            [0, 0, x2 - x1, y2 - y1], abs=2 + 0.03 * (x2 - x1 + y2 - y1)
        )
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


def test_crops_show_an_animal_from_a_speck_to_one_that_fills_the_sample():
    frame = np.zeros((1080, 1920, 3), np.uint8)
    large = Scene(frame, None, np.array([[800.0, 500, 1000, 580]]), np.zeros(1))
    samples = [cropped(large, (512, 512), 0.5, Geometry(0.5, 0, 0, 0)) for _ in range(200)]
    lengths = [x2 - x1 for sample in samples for x1, _, x2, _ in sample.xyxy[sample.classes == 0]]
    assert min(lengths) < 24 and max(lengths) > 350


def test_an_animal_that_is_mostly_outside_a_crop_is_ignored(monkeypatch):
    monkeypatch.setattr(cropping, "ON_AN_ANIMAL", 0)
    seen = set()
    for _ in range(100):
        sample = cropped(scene(), (64, 64), 1, Geometry(0, 0, 0, 0))
        for box, class_id in zip(sample.xyxy, sample.classes):
            visible = (box[2:] - box[:2]).prod() / (41 * 17)
            assert class_id == (3 if visible > 0.3 else IGNORED)
            seen.add(class_id)
    assert seen == {3, IGNORED}


def test_a_mosaic_has_each_crops_boxes_and_weights_in_its_place():
    def crop_for(room):
        frame = np.full((min(room[1], 128), min(room[0], 192), 3), 50, np.uint8)
        frame[8:24, 8:40], frame[36:60, 8:40] = 250, 0
        return Scene(frame, None, np.array([[8.0, 8, 40, 24], [8, 36, 40, 60]]), np.array([2, IGNORED]), 0.25)

    mosaic = packed(384, crop_for, motion=False)
    assert mosaic.classes.tolist() == [2] * 6
    assert all((mosaic.image[y1:y2, x1:x2] == 250).all() for x1, y1, x2, y2 in mosaic.xyxy.astype(int))
    levels = mosaic.image[2::4, 2::4, 0]
    assert (mosaic.negatives[levels == 250] == 1).all() and (mosaic.negatives[levels == 0] == 0).all()
    assert np.median(mosaic.negatives[levels == 50]) == 0.25


def test_an_animal_is_cut_along_a_labelled_outline():
    whole = scene()
    diamond = np.array([[80, 60.5], [100.5, 52], [121, 60.5], [100.5, 69]]) / (200, 120)
    [cutout] = cut_along(whole, [diamond])
    assert cutout.class_id == 3
    assert cutout.layers[..., 3].sum() == pytest.approx(41 * 17 / 2, rel=0.2)
    assert cutout.layers[8, 20, :3].tolist() == (250 - np.array(WATER)).tolist()


def test_a_clump_hides_no_labelled_animal_for_the_most_part(monkeypatch):
    monkeypatch.setattr(pasting, "SCHOOLS", 0)
    monkeypatch.setattr(pasting, "CLUMPS", 1)
    whole = scene()
    photo = Scene(whole.frame, None, whole.xyxy, whole.classes)
    samples = [with_pasted(photo, [list(cut_out(whole))], disguise=True) for _ in range(10)]
    assert max(len(sample.xyxy) for sample in samples) > 4
    for sample in samples:
        assert (sample.frame[52:69, 80:121] != whole.frame[52:69, 80:121]).any(2).mean() < 0.5


def test_a_photos_made_up_background_lacks_its_animal_more_often_than_not():
    whole = scene()
    samples = [with_made_up_background(Scene(whole.frame, None, whole.xyxy, whole.classes)) for _ in range(40)]
    gone = sum(np.abs(sample.background[60, 100, 2::-1] - np.array(WATER)).max() < 10 for sample in samples)
    assert 18 < gone < 40
    assert all(np.array_equal(s.frame, whole.frame) and s.background[..., 3].max() < 255 for s in samples)


@pytest.mark.parametrize("change", [with_flicker, with_marine_snow])
def test_passing_light_changes_the_frame_more_than_its_background_and_adds_no_label(change):
    whole = scene()
    samples = [change(whole) for _ in range(5)]
    assert max((s.frame.astype(int) - s.background[..., 2::-1])[:40].max() for s in samples) > 10
    assert all(np.array_equal(sample.xyxy, whole.xyxy) for sample in samples)


def test_a_grey_frame_still_equals_its_background():
    sample = in_grey(scene(fish=False))
    assert len(np.unique(sample.frame)) == 1 and np.array_equal(sample.frame, sample.background[..., :3])


def test_a_large_or_enlarged_crop_need_not_show_an_animal():
    frame = np.zeros((1080, 1920, 3), np.uint8)
    frame[:, ::20] = 255
    empty = Scene(frame, None, np.zeros((0, 4)), np.zeros(0))
    samples = [cropped(empty, (512, 512), 1, Geometry(0.2, 0, 0, 0)).frame for _ in range(60)]
    whole = [sample for sample in samples if sample.shape[:2] == (512, 512)]
    assert len(whole) > 8
    assert min(np.count_nonzero(np.diff(sample[0, :, 0] > 60)) / sample.shape[1] for sample in samples) < 1 / 20
