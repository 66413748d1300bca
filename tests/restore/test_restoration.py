import json
import pickle

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from uod_plugin.common.errors import UodError
from uod_plugin.restore import Restoration, parse_restoration

METHODS = ["wiener", "stretch", "clahe", "grey-world"]


@pytest.mark.parametrize(
    "value, expected",
    [
        (None, None),
        (False, None),
        (" OFF", None),
        ("Wiener", Restoration("wiener", 6, 0.08, 1, 416)),
        ("Gray-World", Restoration("grey-world", size=416)),
        ("stretch:gamma=0.8", Restoration("stretch", gamma=0.8, size=416)),
        ("wiener:k=4,r=0.05,gamma=0.9", Restoration("wiener", 4, 0.05, 0.9, 416)),
        ("k=4, R=5e-2", Restoration("wiener", 4, 0.05, 1, 416)),
        ({"k": 1, "size": 52}, Restoration("wiener", 8 ** (5 / 3), 0.08, 1, 416)),
    ],
)
def test_values_are_read_as_meant(value, expected):
    assert parse_restoration(value, 416) == expected


@pytest.mark.parametrize(
    "value, message",
    [
        ("k=9", "k must be from 0 to 8, not 9"),
        ("k=nan", "k must be from 0 to 8"),
        ({"r": 0}, "r must be from 0.01 to 1"),
        ("gamma=2", "gamma must be from 0.5 to 1.5"),
        ("k=lots", "k must be a number from 0 to 8, not 'lots'"),
        ({"k": True}, "k must be a number"),
        ("k=1,k=2", "k is given twice"),
        ("k=1,size=0", "size must be from 1"),
        ("k=8,size=16", "cannot be enlarged"),
        ("k=4,r=0,05", "cannot read"),
        ("clahe:k=3", "clahe has no parameter 'k'"),
        ("weiner", "unknown method 'weiner'"),
        ("", "unknown method"),
        ([6, 0.08, 1], "cannot use"),
    ],
)
def test_a_bad_value_is_named(value, message):
    with pytest.raises(UodError, match=message):
        parse_restoration(value, 416)


@given(st.sampled_from(METHODS), st.floats(0, 8), st.floats(0.01, 1), st.floats(0.5, 1.5), st.integers(32, 2048))
def test_a_record_is_read_back_exactly(method, k, r, gamma, size):
    restoration = Restoration(method, np.float64(k), r, gamma, 320).at_size(size)
    for record in (
        yaml.safe_load(yaml.safe_dump(restoration.to_dict())),
        json.loads(json.dumps(restoration.to_dict())),
    ):
        assert parse_restoration(record, size) == restoration
    assert {pickle.loads(pickle.dumps(restoration))} == {restoration}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (200, 300)])
@pytest.mark.parametrize("level, low, high", [(0, 0, 8), (128, 120, 136), (255, 255, 255)])
def test_black_grey_and_white_stay_so(method, shape, level, low, high):
    if method == "clahe" and min(shape) < 8:
        low, high = min(level, low), 255  # a tile of one pixel has no histogram to speak of
    restored = parse_restoration(method, 300)(np.full((*shape, 3), level, np.uint8))
    assert restored.shape == (*shape, 3)
    assert low <= restored.min() == restored.max() <= high


@pytest.mark.parametrize(
    "image", [np.zeros((4, 4, 3), np.uint16), np.zeros((4, 4), np.uint8), np.zeros((0, 4, 3), "u1")]
)
def test_other_arrays_are_refused(image):
    with pytest.raises(UodError, match="8-bit image with 3 channels"):
        Restoration()(image)


@pytest.mark.parametrize("near, far", [((230, 140, 30), (120, 50, 5)), ((150, 40, 25), (70, 25, 20))])
def test_blue_water_stays_blue(near, far):
    noise = np.random.default_rng(0).normal(0, 1, (96, 128, 3))
    water = (np.linspace(near, far, 96)[:, None] + noise).astype(np.uint8)
    hue, saturation, _ = cv2.split(cv2.cvtColor(Restoration()(water), cv2.COLOR_BGR2HSV))
    assert np.mean((hue >= 90) & (hue <= 122) & (saturation > 60)) > 0.99  # 180° to 244°: cyan to blue


def test_shadows_do_not_turn_red_but_a_red_animal_does(scene):
    image = scene()
    image[10:25, 10:25], image[60:75, 60:75] = (70, 80, 70), (110, 125, 120)
    restored = Restoration()(image).astype(int)
    assert restored[17, 17, 2] <= restored[17, 17, 1]
    assert restored[67, 67, 2] > restored[67, 67, 1] + 30


def test_the_stretch_raises_contrast_and_lessens_the_cast(scene):
    image = scene()
    before, restored = image.copy(), Restoration("stretch")(image)
    assert np.array_equal(image, before)
    assert (restored.std(axis=(0, 1)) > 2 * image.std(axis=(0, 1))).all()
    assert np.ptp(restored.mean(axis=(0, 1))) < 0.7 * np.ptp(image.mean(axis=(0, 1)))


def test_gamma_is_a_power_of_the_stretched_value():
    ramp = np.tile(np.arange(256, dtype=np.uint8)[None, :, None], (1, 1, 3))  # too wide to stretch
    assert Restoration("stretch", gamma=0.5)(ramp)[0, 64].tolist() == [128] * 3


def test_grey_world_evens_the_means(scene):
    assert np.ptp(Restoration("grey-world")(scene()).mean(axis=(0, 1))) < 2


def test_restoration_brings_euvp_closer_to_its_references(shared):
    gains = []
    for file in (shared / "euvp/degraded").iterdir():
        image, reference = cv2.imread(str(file)), cv2.imread(str(shared / "euvp/reference" / file.name))
        gains.append(cv2.PSNR(Restoration().full_size(image), reference) - cv2.PSNR(image, reference))
    assert np.mean(gains) > 0.3


def test_importing_is_light(python):
    script = (
        "import sys, uod_plugin.restore, uod_plugin.video; print({'torch', 'ultralytics', 'scipy'} & {*sys.modules})"
    )
    assert python("-c", script).stdout.strip() == "set()"
