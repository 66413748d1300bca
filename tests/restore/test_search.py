import itertools

import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.restore import Restoration, is_usable, quality_index, search, uciqe, uiqm
from uod_plugin.restore.fish_school import fish_school
from uod_plugin.restore.tuning import guarded_score


@pytest.mark.parametrize("optimiser", ["nelder-mead", "fish-school"])
def test_a_search_repeats_and_is_about_as_good_as_a_grid(scene, optimiser):
    image = cv2.GaussianBlur(scene(), (0, 0), 0.8)
    found = search([np.zeros_like(image), image], 128, optimiser)
    assert found == search([image], 128, optimiser)
    grid = itertools.product((0, 4, 8), (0.01, 0.05, 0.2, 1), (0.7, 1, 1.3))
    best = max(guarded_score(Restoration("wiener", *point, 128), [image]) for point in grid)
    assert guarded_score(found, [image]) > best + np.log(0.97)


def test_noise_is_sharpened_less_than_a_blurred_picture(scene):
    blurred = cv2.GaussianBlur(scene(), (0, 0), 1)
    noisy = (blurred + np.random.default_rng(0).normal(0, 8, blurred.shape)).clip(0, 255).astype(np.uint8)
    assert search([noisy], 128).r > 2 * search([blurred], 128).r


@pytest.mark.parametrize("seed", range(3))
def test_the_fish_find_a_known_peak_within_their_budget(seed):
    peak, calls = np.array([0.2, 0.9, 0.6]), []

    def height(point):
        calls.append(point)
        return -np.linalg.norm(point - peak)

    assert fish_school(height, np.full(3, 0.5), 200, seed) == pytest.approx(peak, abs=0.08)
    assert len(calls) == 200


def test_black_blown_out_and_featureless_frames_are_not_usable(scene):
    noise = np.random.default_rng(0).normal(0, 3, (360, 640, 3))
    open_water = np.linspace((200, 150, 40), (90, 60, 10), 360)[:, None]
    frames = [(level + noise).clip(0, 255).astype(np.uint8) for level in (3, 253, 128, open_water)]
    assert [is_usable(frame) for frame in (*frames, scene(2, 2), scene())] == [False] * 5 + [True]
    with pytest.raises(UodError, match="no usable image"):
        search(frames, 64)


def test_q_of_a_ramp_is_as_worked_by_hand():
    # A slope of 1 gives Sobel/8 responses of 1, 3/4, 0 and 3/4, twice over. Red and green lie 10 above blue: λ = 20.
    ramp = np.tile(np.arange(240, dtype=np.uint8)[None, :, None], (8, 1, 3)) + np.uint8([0, 10, 10])
    assert quality_index(ramp) == pytest.approx(2 * (1 + 2 * 0.75**2) * np.arange(240).std() / 21, rel=0.01)


def test_uiqm_and_uciqe_of_plain_red_are_as_worked_by_hand():
    red = np.full((16, 16, 3), (0, 0, 255), np.uint8)
    assert uiqm(red) == pytest.approx(0.0282 * -0.0268 * np.hypot(255, 127.5))
    assert uciqe(red) == pytest.approx(0.2576 * 104.55 / 53.24, rel=0.005)  # sRGB red's chroma and lightness


def test_uiqm_and_uciqe_of_grey_stripes_are_as_worked_by_hand():
    stripes = np.tile(np.uint8([50, 150])[None, :, None], (16, 8, 3))  # too fine for Sobel; block contrast 1/2
    assert uiqm(stripes) == pytest.approx(3.5753 * 0.5 * np.log(2))
    assert uciqe(stripes) == pytest.approx(0.2745 * (0.6208 - 0.2079), abs=0.003)
