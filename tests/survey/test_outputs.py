"""Outputs for the next tool."""

import shutil
from collections import Counter

import av
import cv2
import numpy as np
import pytest
import yaml


def test_viame_files_come_back_through_import_with_the_same_boxes(kit, uod, survey, dives, tmp_path):
    videos = shutil.copytree(dives, tmp_path / "dives")
    moving = lambda n: [kit.square(8 + 4 * n, 40)]  # noqa: E731
    kit.video(videos / "day 2" / "reef.mp4", 40, moving, times_ms=[n * (20 + n) for n in range(40)])
    kit.video(videos / "reef.mkv", 30, lambda n: [kit.square(200, 80)])
    out, data = tmp_path / "out", tmp_path / "data"
    survey(videos, out, "--fps", 3)
    uod("data", "import", out / "viame", "--images", videos, "--out", data)
    names = yaml.safe_load((data / "data.yaml").read_text())["names"]
    imported = Counter()
    for labels in data.glob("labels/*/*.txt"):
        picture = cv2.imread(str(data / "images" / labels.parent.name / f"{labels.stem}.jpg"))
        for kind, *box in np.loadtxt(labels, ndmin=2):
            x, y, width, height = np.multiply(box, (256, 128, 256, 128))
            corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            imported[(names[kind], *map(round, corners))] += 1
            assert picture[round(y), round(x)].max() > 200, "the box is on another frame than its own"
    rows = kit.table(out / "detections.csv")
    assert len(rows) > 60
    assert imported == Counter(
        (row["species"], *(round(float(row[c])) for c in ("x1", "y1", "x2", "y2"))) for row in rows
    )


def test_a_recordings_chapters_are_imported_as_one_clip_on_its_clock(kit, uod, surveyed, dives, tmp_path):
    uod("data", "import", surveyed / "viame", "--images", dives, "--out", tmp_path / "data")
    [row] = kit.table(tmp_path / "data/frames.csv", image="images/train/GH020123_f000001.jpg")
    assert (row["clip"], row["frame"], float(row["time_s"])) == ("GH010123", "70", pytest.approx(70 / 30, abs=1e-3))


def test_viame_and_mot_use_each_chapter_s_own_clock_and_dive_gets_a_row_in_every_frame_that_it_shows(surveyed):
    viame = (surveyed / "viame" / "GH020123.csv").read_text().splitlines()
    assert viame[0].startswith("# 1: Detection or Track-id")
    assert viame[1] == "# metadata,fps: 3"
    assert viame[4].startswith("1,00:00:00.333333,1,16.0,16.0,32.0,32.0,")
    assert viame[4].split(",")[8:10] == ["-1", "fish"]
    assert {int(row.split(",")[2]) for row in viame[3:]} == set(range(2 * 3))
    mot = np.loadtxt(surveyed / "mot" / "GH020123.txt", delimiter=",")
    assert mot[1] == pytest.approx([11, 1, 17, 17, 16, 16, 0.8, -1, -1, -1], abs=0.12)


def test_eventmeasure_points_add_up_to_maxn(kit, surveyed):
    points = kit.table(surveyed / "eventmeasure_Points.txt")
    assert " ".join(points[0]) == (
        "OpCode PointIndex Filename Frame Time Period PeriodTime ImageCol ImageRow Family Genus Species Code Number "
        "Stage Activity Comment Attribute9 Attribute10"
    )
    columns = ("OpCode", "Filename", "Frame", "Time", "Species", "Number")
    assert Counter(tuple(point[column] for column in columns) for point in points) == {
        ("GH010123", "GH020123.MP4", "30", "0.05000", "fish", "1"): 4,
        ("GH010124", "GH010124.MP4", "0", "0.00000", "fish", "1"): 2,
        ("reef", "reef.mp4", "60", "0.03333", "fish", "1"): 3,
        ("reef", "reef.mp4", "30", "0.01667", "crab", "1"): 2,
    }
    assert {(point["ImageCol"], point["ImageRow"]) for point in points[4:6]} == {("24.0", "24.0"), ("64.0", "24.0")}


def test_the_maxn_frame_is_kept_at_full_size(surveyed):
    red = cv2.imread(str(surveyed / "frames" / "GH010123_f000090.jpg"))[..., 2] > 128
    assert (red.shape, cv2.connectedComponents(red.astype(np.uint8))[0] - 1) == ((128, 256), 4)


def test_an_annotated_video_has_every_frame_and_boxes_that_follow_the_fish(kit, survey, tmp_path):
    kit.video(tmp_path / "GH010001.MP4", 20, lambda n: [kit.square(8 + 4 * n, 80)])
    kit.video(tmp_path / "GH020001.MP4", 21, lambda n: [kit.square(88 + 4 * n, 80)])
    out = tmp_path / "out"
    survey(tmp_path, out, "--fps", 3, "--video")
    path = out / "annotated" / "GH010001.mp4"
    with av.open(str(path)) as container:
        frames = [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]
    assert [time_s for time_s, _ in frames] == pytest.approx(np.arange(41) / 30, abs=1e-3)
    for number in (0, 15, 25):
        under_the_fish = frames[number][1][96].max(1) > 60
        assert np.flatnonzero(under_the_fish)[[0, -1]] == pytest.approx([8 + 4 * number, 24 + 4 * number], abs=2)
    written = path.stat().st_mtime_ns
    survey(tmp_path, out, "--fps", 3, "--video")
    assert path.stat().st_mtime_ns == written
    assert len(kit.table(out / "videos.csv")) == 2, "the annotated video was taken for footage"


def test_the_most_uncertain_frames_make_a_dataset_that_is_never_overwritten(kit, uod, survey, tmp_path):
    kit.video(tmp_path / "a.mp4", 180, lambda n: kit.school(1) + [kit.square(96, 80, 0.5)] * (n in (50, 140)))
    survey(tmp_path / "a.mp4", tmp_path / "out", "--fps", 3, "--conf", 0.5, "--to-label", 2)
    folder = tmp_path / "out" / "to_label"
    assert sorted(path.name for path in folder.glob("images/train/*")) == ["a_f000050.jpg", "a_f000140.jpg"]
    assert cv2.imread(str(folder / "images/train/a_f000140.jpg"))[88, 104, 2] > 100
    [row] = kit.table(folder / "frames.csv", image="images/train/a_f000050.jpg")
    assert (row["clip"], row["frame"], float(row["time_s"])) == ("a", "50", pytest.approx(50 / 30, abs=1e-3))
    label = folder / "labels/train/a_f000050.txt"
    assert np.loadtxt(label) == pytest.approx([0, 24 / 256, 24 / 128, 16 / 256, 16 / 128], abs=1e-3)
    uod("data", "import", folder / "data.yaml", "--out", tmp_path / "imported")
    label.write_text("1 0.5 0.5 0.1 0.1\n")
    assert "was left as it is" in uod("survey", "--out", tmp_path / "out", "--to-label", 2).stderr
    assert label.read_text() == "1 0.5 0.5 0.1 0.1\n"
