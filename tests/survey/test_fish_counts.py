"""What the packaged weights count, with default settings, in footage that is known to mislead a detector."""

import csv

import cv2
import pytest

from uod_plugin.survey.folder import Survey
from uod_plugin.video import VideoWriter

NEAR_FISH = "brackish/dataset/videos/2019-02-22_22-22*"
# Parts of baited frames that the weights never trained on, with gear and no fish: left, top, right and bottom.
GEAR = {
    "E000004_L-MP4-28642.jpg": (1000, 676, 1600, 900),  # a sync light
    "G000081_R-avi-57447.jpg": (0, 430, 800, 900),  # a bait arm and its bag
    "G000220_L-avi-114380.jpg": (750, 440, 1600, 800),
    "G000315_R-avi-87963.jpg": (0, 350, 1100, 900),
}


def film_still(image, path):
    with VideoWriter(path, 3) as writer:
        for number in range(15):
            writer.write(image, number / 3)


@pytest.fixture(scope="module")
def results(uod, shared, tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("misleading"), shared.parent / "cases" / "survey"
    for name, (left, top, right, bottom) in GEAR.items():
        image = cv2.imread(str(shared / "ozfish" / "counted" / name))
        film_still(image[top:bottom, left:right], folder / f"gear {name[:7]}.mp4")
    empty = cv2.imread(str(next((shared / "deepfish" / "images" / "val").glob("*NF*"))))
    for row, text in enumerate(("2031-04-17 09:41:07", "DEPTH 212 m  HDG 087", "REC"), 1):
        cv2.putText(empty, text, (8, 30 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2, cv2.LINE_AA)
    film_still(empty, folder / "text.mp4")
    uod("survey", folder, cases / "school", cases / "flicker", *shared.glob(NEAR_FISH), "--out", f"{folder}-results")
    return folder.with_name(f"{folder.name}-results")


@pytest.fixture(scope="module")
def maxn(results):
    with open(results / "maxn.csv", encoding="utf-8-sig") as file:
        return {row["recording"].rpartition("/")[2]: int(row["maxn"]) for row in csv.DictReader(file)}


@pytest.mark.parametrize("drawn", [60, 300])
def test_a_school_is_counted_within_a_fifth(maxn, drawn):
    assert maxn[f"school{drawn}"] == pytest.approx(drawn, rel=0.2)


@pytest.mark.parametrize("recording", ["text", *(f"gear {name[:7]}" for name in GEAR)])
def test_text_and_gear_are_not_counted(maxn, recording):
    assert maxn[recording] == 0


def test_sun_flicker_is_not_counted(maxn):
    assert maxn["empty"] == 0


def test_a_fish_close_to_the_lens_is_not_counted_again_by_its_tail(results):
    [scan] = (scan for scan in Survey.load(results).scans() if "2019-02-22" in scan.recording)
    counted = (found[found.track_id > 0] for found in scan.detections())
    large = [((found.xyxy[:, 2:] - found.xyxy[:, :2]).max(1) > 0.06 * found.shape[1]).sum() for found in counted]
    assert max(large) == 1  # the clip's labels have one fish, and crabs that are smaller than this
