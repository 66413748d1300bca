import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uod_plugin.common.errors import UodError
from uod_plugin.data.split import split_dataset, split_groups

FISH, CRAB = "0 0.5 0.5 0.2 0.2\n", "1 0.3 0.3 0.2 0.2\n"


@pytest.fixture
def clips(files):
    """Five sites with two clips of three frames each. Crabs live in two clips."""
    images = {
        f"{'val' if frame == 1 else 'train'}/s{site}_c{clip}_{frame}.jpg": FISH + CRAB * (site < 2 and clip == 0)
        for site in range(5)
        for clip in range(2)
        for frame in range(3)
    }
    return files.yolo("set", images, names=["fish", "crab"])


def splits_of(dataset, length):
    """The splits that hold each beginning of a file name."""
    found = {}
    for image in dataset.glob("images/*/*"):
        found.setdefault(image.name[:length], set()).add(image.parent.name)
    return found


def test_clips_stay_whole_and_a_class_in_too_few_is_named(files, uod, clips):
    before = files.state(clips.parent)
    said = uod("data", "split", clips, "--out", files.root / "out").stdout
    boxes = files.boxes(files.root / "out")
    assert Counter(name.split("/")[0] for name in boxes) == {"train": 24, "val": 3, "test": 3}
    assert all(len(splits) == 1 for splits in splits_of(files.root / "out", 5).values())
    assert all(found[0] == ("fish", 80, 40, 120, 60) for found in boxes.values())
    assert "the class 'crab' lies in only 2 group(s), and is missing from test" in said
    next((files.root / "out/images/val").iterdir()).write_bytes(b"a later write")
    assert files.state(clips.parent) == before


def test_folds_by_a_pattern_hold_out_each_site_once(files, uod, clips):
    uod("data", "split", clips, "--out", files.root / "out", "--folds", 5, "--by", r"^(s\d)_")
    held_out = []
    for number in range(1, 6):
        fold = files.root / f"out/fold{number}"
        assert len(files.boxes(fold)) == 30
        held_out += [site for site, splits in splits_of(fold, 2).items() if splits == {"val"}]
    assert sorted(held_out) == ["s0", "s1", "s2", "s3", "s4"]


def test_a_table_groups_clips_and_images(files, clips):
    rows = [f"s{site}_c{clip};{'North' if clip else 'north. '}" for site in range(3) for clip in range(2)]
    rows += [f"S{site}_c{clip}_{frame}.JPG;south" for site in (3, 4) for clip in range(2) for frame in range(3)]
    table = files.text("groups.csv", "\ufeffOur sites\r\nimage;group\r\n\r\n" + "\r\n".join(rows))
    split_dataset(clips, files.root / "out", by=str(table), ratio=(6, 4))
    assert splits_of(files.root / "out", 2) == {f"s{site}": {"train" if site < 3 else "val"} for site in range(5)}


def test_the_seed_decides_the_split(files, clips):
    found = []
    for run, seed in enumerate((1, 1, 2)):
        split_dataset(clips, files.root / str(run), by="frame", ratio=(7, 3), seed=seed)
        found.append(set(files.boxes(files.root / str(run))))
    assert found[0] == found[1] != found[2]
    assert Counter(name.split("/")[0] for name in found[0]) == {"train": 21, "val": 9}


def test_frames_whose_names_give_no_clip_are_grouped_by_their_pixels(files):
    images = {
        f"train/{scene}{step:03d}.jpg": (FISH, files.scene(scene, step)) for scene in range(4) for step in range(25)
    }
    assert split_dataset(files.yolo("set", images), files.root / "out", ratio=(3, 1)).groups == 4
    assert sorted(map(sorted, splits_of(files.root / "out", 1).values())) == [["train"]] * 3 + [["val"]]


def test_useless_and_empty_images_are_dropped_and_namesakes_kept_apart(files, uod):
    images = {"train/1.jpg": FISH, "val/1.jpg": FISH, "test/1.png": FISH, "train/empty.jpg": ""}
    data = files.yolo("set", {**images, "train/black.jpg": (FISH, np.zeros((100, 200), np.uint8))})
    uod("data", "split", data, "--out", files.root / "out", "--ratio", "2:1", "--drop", "useless,empty")
    assert sorted(files.boxes(files.root / "out")) == ["train/1", "train/1~2", "val/1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ratio": (8,)}, "two or three"),
        ({"ratio": (8, 0, 2)}, "positive"),
        ({"ratio": (7, 3), "folds": 3}, "not both"),
        ({"folds": 1}, "from 2"),
        ({"folds": 11}, "10 group"),
        ({"drop": ["blurred"]}, "cannot drop"),
        ({"by": "("}, "not a regular expression"),
        ({"by": "clips"}, "does not match"),
        ({"by": "missing.csv"}, "missing.csv: No such file"),
    ],
)
def test_an_impossible_request_is_refused_and_writes_nothing(files, clips, options, cause):
    with pytest.raises(UodError, match=cause):
        split_dataset(clips, files.root / "out", **options)
    assert [path.name for path in files.root.iterdir()] == ["set"]


def test_a_faulty_label_stops_the_split(files, clips):
    files.text("set/labels/train/s0_c0_0.txt", "5 0.5 0.5 0.1 0.1")
    with pytest.raises(UodError, match=r"s0_c0_0\.txt:1: unknown class"):
        split_dataset(clips, files.root / "out")


@given(st.lists(st.tuples(st.integers(1, 30), st.sets(st.integers(0, 2))), min_size=3, max_size=7), st.integers(0, 99))
def test_every_class_is_in_every_split_wherever_some_deal_allows_it(groups, seed):
    def gaps(parts):
        held = {(part, label) for part, (_, labels) in zip(parts, groups) for label in (*labels, "image")}
        return 3 * len({label for _, label in held}) - len(held)

    members = [index for index, (size, _) in enumerate(groups) for _ in range(size)]
    parts = split_groups(list(map(str, members)), [groups[index][1] for index in members], (0.8, 0.1, 0.1), seed)
    dealt = sorted(set(zip(members, parts)))
    assert len(dealt) == len(groups)
    assert set(parts) == {0, 1, 2}
    possible = any(gaps(deal) == 0 for deal in itertools.product(range(3), repeat=len(groups)))
    assert (gaps([part for _, part in dealt]) == 0) == possible


def test_grouping_by_looks_is_not_passed_off_as_grouping_by_clip(files):
    names = ["a_1", "a_2", "b_1", "b_2", "IMG_0001", "IMG_0002", "IMG_0003"]
    data = files.yolo("set", {f"train/{name}.jpg": "0 0.5 0.5 0.2 0.2" for name in names})
    [note] = split_dataset(data, files.root / "out").ledger.findings
    assert "groups.csv" in note.reason
    assert note.detail == "3 of 7 images"


def test_a_tables_column_is_chosen_by_its_heading_or_asked_for(files, uod, clips):
    names = [image.name for image in clips.parent.glob("images/*/*")]
    rows = "".join(f"\n{name},10:{index:02d},{name[:2]}" for index, name in enumerate(names))
    table = files.text("groups.csv", f"image,time,site{rows}")
    said = uod("data", "split", clips, "--out", files.root / "out", "--by", table).stdout
    assert "5 groups, by the column 'site'" in said
    assert all(len(splits) == 1 for splits in splits_of(files.root / "out", 2).values())

    files.text("groups.csv", f"image,time,reef{rows}")
    with pytest.raises(UodError, match=r"which column.*'time', 'reef'.*groups\.csv:COLUMN"):
        split_dataset(clips, files.root / "asked", by=str(table))
    assert split_dataset(clips, files.root / "asked", by=f"{table}:Reef").groups == 5
    files.text("groups.csv", f"image,time\n{names[0]},10:00")
    with pytest.raises(UodError, match="which column"):
        split_dataset(clips, files.root / "by time", by=str(table))
