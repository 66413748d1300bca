from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uod_plugin.motion.background import Estimator, Sample, estimate
from uod_plugin.motion.stills import Stills


def seabed(seed=0, width=96):
    noise = np.random.default_rng(seed).integers(0, 256, (16, width // 4, 3), np.uint8)
    return cv2.resize(noise, (width, 64), interpolation=cv2.INTER_CUBIC) // 2 + 40


def clip(frames, seed=0):
    """A white fish that swims across a fixed scene, and a little noise."""
    rng, pictures = np.random.default_rng(seed), []
    for number in range(frames):
        picture = seabed(seed) + rng.integers(0, 3, (64, 96, 3), np.uint8)
        pictures.append(cv2.ellipse(picture, (2 * number % 96, 30), (8, 4), 0, 0, 360, (255, 255, 255), -1))
    return pictures


def stacks(pictures, *args):
    done = list(Estimator(*args).run((picture, number) for number, picture in enumerate(pictures)))
    assert [number for number, _ in done] == list(range(len(pictures)))
    return [stack for _, stack in done]


def has_background(stack):
    none = (stack[..., 6] == 255).all()
    assert not none or np.array_equal(stack[..., :3], stack[..., 3:6])
    return not none


@pytest.mark.parametrize("count", range(2, 22))
def test_the_background_is_numpys_median_and_its_spread_the_middle_two_thirds(count):
    rng = np.random.default_rng(count)
    pictures = np.array([seabed() + rng.integers(0, 30, (64, 96, 1), np.uint8) for _ in range(count)])
    samples = list(map(Sample, pictures.copy()))
    background = estimate(samples, samples[0])
    assert np.abs(background[..., 2::-1] - np.median(pictures, 0)).max() <= 0.5
    ranked = np.sort(pictures[..., 0], 0)
    assert np.array_equal(background[..., 3], ranked[-1 - count // 6] - ranked[count // 6])
    assert all(np.array_equal(sample.image, picture) for sample, picture in zip(samples, pictures))


def test_a_passing_fish_is_in_the_frame_and_not_in_the_background():
    pictures = clip(48)
    for picture, stack in zip(pictures, stacks(pictures)):
        assert np.array_equal(stack[..., :3], picture[..., ::-1])
        assert np.abs(stack[..., 5:2:-1].astype(int) - seabed()).max() <= 2


@given(st.integers(13, 90) | st.just(400), st.sampled_from([0, 3, 4, 30, 64, 256]), st.randoms(use_true_random=False))
def test_numbered_images_in_any_order_get_what_their_video_gets(frames, look_ahead, random):
    pictures = {Path(f"dive_{3 * number}.png"): picture for number, picture in enumerate(clip(frames))}
    wanted = dict(zip(pictures, stacks(list(pictures.values()), look_ahead)))
    names = random.sample(list(pictures), len(pictures))
    stills = Stills(names, look_ahead)
    for name in names[:40]:
        assert np.array_equal(stills.stacked(name, pictures[name], pictures.get), wanted[name])


@pytest.mark.parametrize("frames", [1, 8, 12])
def test_a_short_burst_of_photos_gets_no_background(frames):
    images = {Path(f"dive_{number}.png"): image for number, image in enumerate(clip(frames))}
    stills = Stills(list(images), 128)
    assert all((stills.stacked(name, image, images.get)[..., 6] == 255).all() for name, image in images.items())


@pytest.mark.parametrize("look_ahead", [0, 16, 64])
def test_no_frame_waits_for_more_than_the_look_ahead(look_ahead):
    estimator = Estimator(look_ahead)
    ready = [[payload for payload, _ in estimator.push(picture, n)] for n, picture in enumerate(clip(80))]
    assert ready == [[]] * look_ahead + [[number] for number in range(80 - look_ahead)]


def test_a_photo_and_the_first_live_frames_have_no_background():
    assert not has_background(stacks(clip(1))[0])
    assert [has_background(stack) for stack in stacks(clip(6), 0)] == [False] * 4 + [True] * 2


@pytest.mark.parametrize("look_ahead", [0, 128])
@pytest.mark.parametrize("speed", [1, 3])
def test_a_panning_camera_has_no_background(speed, look_ahead):
    wide = seabed(width=400)
    assert not any(
        map(has_background, stacks([wide[:, speed * n : speed * n + 96].copy() for n in range(90)], look_ahead))
    )


@pytest.mark.parametrize("look_ahead", [0, 128])
def test_a_school_in_open_water_is_not_taken_for_a_moving_camera(look_ahead):
    rng = np.random.default_rng(0)
    water = cv2.resize(rng.integers(130, 138, (9, 16, 3), np.uint8), (448, 252), interpolation=cv2.INTER_CUBIC)
    frames = [water.copy() for _ in range(80)]
    for number in range(50, 66):
        for x, y in np.mgrid[:20, :15].reshape(2, -1).T * (22, 17) + rng.integers(0, 4, (300, 2)):
            cv2.ellipse(frames[number], (int(x + 3 * number) % 448, int(y + 5)), (7, 3), 0, 0, 360, (50, 40, 30), -1)
    for stack in stacks(frames, look_ahead)[50:66]:
        assert has_background(stack) and np.array_equal(stack[..., 5:2:-1], water)


def test_after_a_cut_no_frame_gets_the_other_views_background():
    pictures = clip(50, seed=1) + clip(50, seed=2)
    for look_ahead in (0, 64):
        found = stacks(pictures, look_ahead)
        assert has_background(found[49]) and not has_background(found[50]) and has_background(found[99])
        for number, stack in enumerate(found):
            error = np.abs(stack[..., 5:2:-1].astype(int) - seabed(1 + number // 50))
            assert np.median(error) <= 2


def test_a_change_of_size_in_mid_video_starts_a_new_background():
    pictures = clip(20) + [picture[:32].copy() for picture in clip(20)]
    assert [stack.shape[0] for stack in stacks(pictures)] == [64] * 20 + [32] * 20
