"""Labels whose frames are still inside videos. Frame n of a test video has the grey level 10 n."""

import json

import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError

AAU_HEADER = "Filename;Object ID;Annotation tag;Upper left corner X;Upper left corner Y;"
AAU_HEADER += "Lower right corner X;Lower right corner Y\n"


def write_video(files, name, frames=20):
    writer = cv2.VideoWriter(str(files.text(name, "")), cv2.VideoWriter_fourcc(*"MJPG"), 10, (200, 100))
    for number in range(frames):
        writer.write(np.full((100, 200, 3), 10 * (number % 25), np.uint8))
    writer.release()


def frame_numbers(dataset):
    return {path.stem: round(cv2.imread(str(path)).mean() / 10) for path in dataset.glob("images/*/*")}


def test_the_whole_brackish_layout_gives_empty_frames_too_and_ignores_its_yolo_files(files, imported):
    write_video(files, "source/dataset/videos/crab/clip_1.avi")
    files.text("source/dataset/videos/crab/dead_1.avi", "")
    files.text("source/train.txt", "clip_1-0001.png\nclip_1-0002.png\nclip_1-0099.png\n")
    files.text("source/valid.txt", "data/clip_1-0004.png\n")
    files.text("source/test.txt", "clip_1-0005.png\n")
    rows = "clip_1-0001.png;1;crab;96;54;192;108\ndead_1-0001.png;1;crab;96;54;192;108\n"
    files.text("source/annotations/annotations_AAU/train.csv", AAU_HEADER + rows)
    files.text("source/annotations/annotations_AAU/valid.csv", AAU_HEADER + "clip_1-0004.png;1;fish;0;0;480;270")
    valid = {
        "images": [{"id": 1, "file_name": "clip_1-0004.png", "width": 960, "height": 540}],
        "categories": [{"id": 1, "name": "fish"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 480, 270]}],
    }
    files.text("source/annotations/annotations_COCO/valid_groundtruth.json", json.dumps(valid))
    files.text("source/annotations/annotations_YOLO/clip_1-0002.txt", "3 100 100 20 20")

    report, _ = imported()

    out = files.root / "out"
    assert files.boxes(out, size=(960, 540)) == {
        "train/clip_1-0001": [("crab", 96, 54, 192, 108)],
        "train/clip_1-0002": [],
        "val/clip_1-0004": [("fish", 0, 0, 480, 270)],
    }
    assert frame_numbers(out) == {"clip_1-0001": 0, "clip_1-0002": 1, "clip_1-0004": 3}
    assert files.names(out) == ["fish", "small_fish", "crab", "shrimp", "jellyfish", "starfish"]
    assert (report.ledger.kept, report.ledger.count("dropped")) == (2, 1)
    said = "\n".join(map(str, report.ledger.findings))
    assert "test.txt: its split has no label file" in said
    assert "not in the video: clip_1-0099.png" in said


def test_the_unlabelled_end_of_a_brackish_clip_is_not_taken_as_empty(files, imported):
    clip = "2019-03-19_18-01-56to2019-03-19_18-02-13_1"
    write_video(files, f"source/{clip}.avi", frames=102)
    files.text("source/train.txt", "\n".join(f"{clip}-{number:04d}" for number in (1, 100, 101)))
    files.text("source/train.csv", f"{AAU_HEADER}{clip}-0001.png;1;crab;9;9;90;90\n{clip}-0102;1;crab;9;9;90;90")
    report, boxes = imported()
    assert list(boxes) == [f"train/{clip}-{number}" for number in ("0001", "0100", "0102")]
    assert {(found.outcome, found.detail[-4:]) for found in report.ledger.findings} == {
        ("skipped", "0101"),
        ("noted", "0102"),
    }


@pytest.mark.parametrize(
    ("head", "sources", "shown"),
    [
        ("# metadata,fps: 2\n", ("", ""), (5, 15)),
        ("# metadata,fps: 2\n", ("00:00:00.520000", "00:00:01.380000"), (5, 14)),
        ("", ("00:00:00.500000", "00:00:01.900000"), (5, 19)),
        ("", ("dive.avi", "dive.avi"), (1, 3)),
    ],
    ids=["a rate", "times and a rate", "times", "source numbers"],
)
def test_viame_rows_of_a_video_get_their_own_frames(files, imported, head, sources, shown):
    write_video(files, "source/dive.avi")
    rows = (f"1,{source},{frame},10,20,50,60,1,-1,fish,1" for source, frame in zip(sources, (1, 3)))
    files.text("source/tracks.csv", head + "\n".join(rows))
    report, boxes = imported()
    assert report.ledger.count("noted") == (shown == (1, 3))
    assert boxes == {f"train/dive_f00000{frame}": [("fish", 10, 20, 50, 60)] for frame in (1, 3)}
    assert frame_numbers(files.root / "out") == {"dive_f000001": shown[0], "dive_f000003": shown[1]}


def test_the_table_of_a_missing_video_does_not_label_another_dive(files, imported):
    write_video(files, "source/dive2/video.avi")
    files.text("source/dive1/tracks.csv", "1,00:00:00.100000,1,5,5,9,9,1,-1,crab,1")
    files.text("source/dive2/tracks.csv", "1,00:00:00.300000,3,10,20,50,60,1,-1,fish,1")
    assert imported()[1] == {"train/video_f000003": [("fish", 10, 20, 50, 60)]}


def test_times_that_a_spreadsheet_rounded_are_refused(files, imported):
    write_video(files, "source/dive.avi")
    files.text("source/dive.csv", "".join(f"1,0:00:01,{frame},10,20,50,60,1,-1,fish,1\n" for frame in (10, 13)))
    with pytest.raises(UodError, match=r"dive\.csv:2: two frames have one time"):
        imported()


def test_a_list_files_name_in_place_of_the_videos_means_the_video_beside_it(files, imported):
    write_video(files, "source/dive.avi")
    files.text("source/tracks.csv", "# metadata,fps: 5\n1,input_list.txt,3,10,20,50,60,1,-1,fish,1")
    assert imported()[1] == {"train/dive_f000003": [("fish", 10, 20, 50, 60)]}
    assert files.table(files.root / "out/frames.csv") == [
        {
            "image": "images/train/dive_f000003.jpg",
            "clip": "dive",
            "frame": "6",
            "time_s": "0.600000",
            "source": "video",
        }
    ]


def test_a_cameras_chapters_are_one_clip_and_videos_of_one_name_are_not(files, imported):
    for frame, name in enumerate(("GH010007", "GH020007", "north/video", "south/video")):
        write_video(files, f"source/{name}.avi")
        files.text(f"source/{name}.csv", f"1,,{frame},10,20,50,60,1,-1,fish,1")
    imported()
    clips = sorted(row["clip"] for row in files.table(files.root / "out/frames.csv"))
    assert clips == ["GH010007", "GH010007", "north/video", "south/video"]
