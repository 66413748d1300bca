"""`frames.csv` carries each frame's clip from one command to the next."""

import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.data.clips import clips_of, frames_of
from uod_plugin.data.split import split_dataset

BOX = "0 0.5 0.5 0.2 0.2"


def test_the_record_outranks_names_and_outlives_an_import_and_a_split(files, imported):
    files.yolo("source", {f"train/x_{n}.jpg": BOX for n in range(6)})
    rows = "".join(f"{'abc'[n % 3]};X;images\\train\\x_{n}.jpg;{9 - n};{n},5\r\n" for n in range(6))
    files.text("source/frames.csv", f"\ufeffOur dives\r\nClip;note;Image;Frame;time_s\r\n{rows}")
    assert not imported()[0].ledger.findings
    split_dataset(files.root / "out/data.yaml", files.root / "again")
    clips = clips_of(list(files.root.glob("again/images/*/*")))
    assert {clip: [image.stem for image in images] for clip, images in clips.items()} == {
        "a": ["x_3", "x_0"],
        "b": ["x_4", "x_1"],
        "c": ["x_5", "x_2"],
    }
    assert all(first.parent == second.parent for first, second in clips.values())
    assert [float(row["time_s"]) for row in files.table(files.root / "again/frames.csv")] == [n + 0.5 for n in range(6)]


def test_an_image_that_was_moved_keeps_its_clip_and_one_that_was_added_goes_by_its_name(files):
    files.text("frames.csv", 'image,clip,frame\nimages/train/a.jpg,dive3,"1,007"\n')
    images = [files.root / "images/val/a.jpg", files.root / "images/val/dive3_0008.jpg"]
    assert frames_of(images) == [("dive3", 1007), ("dive3", 8)]


def test_another_table_of_that_name_is_ignored_and_a_damaged_record_is_named(files):
    images = [files.root / "images/train/a_1.jpg"]
    files.text("frames.csv", b"depth,\xb0C\n1,2\n")
    assert frames_of(images) == [("a", 1)]
    files.text("frames.csv", "image,clip,frame\na_1.jpg,b,seven\n")
    with pytest.raises(UodError, match=r"frames\.csv:2: a value is not a number"):
        frames_of(images)
