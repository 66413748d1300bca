"""A split keeps dives apart whatever their frames are called, or it stops."""

import random
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.data import similarity
from uod_plugin.data.check import check_dataset
from uod_plugin.data.clips import clips_of
from uod_plugin.data.leakage import leak_warning
from uod_plugin.data.split import split_dataset

BOX = "0 0.5 0.5 0.2 0.2"
RNG = random.Random(0)
# Clips with jumps, with waving seagrass, with a fish across the lens, and two that share a view.
CLIPS = ("7434_F1", "7463_F4", "7463_F5", "7398_F2", "7268_F1", "7623_F2", "9852_Acanthopagrus_palmaris", "7585_F1")


def clock(frame, mark):
    return f"{datetime.min + timedelta(seconds=frame // 25):%H:%M:%S}".replace(":", mark)


def moment(dive, frame):
    return datetime(2024, 1, 31, 10) + timedelta(hours=9 * dive, seconds=frame / 25)


# From the dive's number, the frame's number at 25 frames a second, and a count over the whole dataset.
NAMES = {
    "frame number": lambda d, f, n: f"dive{d}_f{f:06d}",
    "VIAME": lambda d, f, n: f"dive{d}.mp4.{clock(f, '.')}.{f % 25 * 40000:06d}",
    "seconds": lambda d, f, n: f"dive{d}_{f / 25:.2f}",
    "VoTT": lambda d, f, n: f"dive{d}.mp4#t={f / 25:g}",
    "date and time": lambda d, f, n: f"cam1_{moment(d, 25 * f):%Y-%m-%d_%H-%M-%S}",
    "date and milliseconds": lambda d, f, n: f"{moment(d, f):%Y%m%d_%H%M%S_%f}"[:-3],
    "ISO time": lambda d, f, n: f"{moment(d, f):%Y%m%dT%H%M%S.%f}Z",
    "VLC": lambda d, f, n: f"vlcsnap-{moment(n % 7, n * 40):%Y-%m-%d-%Hh%Mm%Ss%f}"[:-3],
    "Unix time": lambda d, f, n: f"cam_{1706695277 + 9000 * d + f / 25:.3f}",
    "ROS": lambda d, f, n: f"{(1706695277 + 9000 * d) * 10**9 + f * 40_000_000}",
    "timecode": lambda d, f, n: f"dive{d} {clock(f, '_')}_{f % 25:02d}",
    "second and frame": lambda d, f, n: f"dive{d}_{f // 25}_{f % 25:02d}",
    "second and milliseconds": lambda d, f, n: f"dive{d}_{f // 25}s_{f % 25 * 40:03d}",
    "minute and second": lambda d, f, n: f"dive{d}_{f // 60:02d}m{f % 60:02d}s",
    "segments": lambda d, f, n: f"dive{d}_part{f // 250}_f{f % 250:04d}",
    "GoPro chapters": lambda d, f, n: f"GX{1 + f // 200:02d}{d:04d}_{f % 200:04d}",
    "GoPro time lapse": lambda d, f, n: f"G{d:03d}{f:04d}",
    "number first": lambda d, f, n: f"{f:05d}_dive{d}",
    "no separator": lambda d, f, n: f"dive{d}x{f}",
    "Roboflow": lambda d, f, n: f"dive{d}_mp4-{f}_jpg.rf.{RNG.getrandbits(128):032x}",
    "Label Studio": lambda d, f, n: f"{RNG.getrandbits(32):08x}-dive{d}_{f:04d}",
    "CVAT": lambda d, f, n: f"task{d}/frame_{f:06d}",
    "two annotators": lambda d, f, n: f"{'anna' if n % 2 else 'ben'}/dive{d}/{f:04d}",
    "one counter": lambda d, f, n: f"export_{n:06d}",
    "batches": lambda d, f, n: f"batch{n // 10}/{n:06d}",
    "UUID": lambda d, f, n: str(uuid.UUID(int=RNG.getrandbits(128))),
    "random numbers": lambda d, f, n: f"{RNG.randrange(20)}_{RNG.randrange(10**6)}",
}


def write(files, images):
    """A dataset from names and image files. Each label's x tells which image it was."""
    for index, (name, image) in enumerate(images):
        files.text(f"set/images/train/{name}.jpg", image.read_bytes())
        files.text(f"set/labels/train/{name}.txt", f"0 {0.1 + index / 10_000:.4f} 0.5 0.1 0.1")
    return files.text("set/data.yaml", "train: images/train\nnames: [fish]")


def sides(dataset):
    """The split of each image that `write` was given."""
    found = sorted((float(label.read_text().split()[1]), label.parent.name) for label in dataset.glob("labels/*/*"))
    return [side for _, side in found]


def dives(shared, clips=CLIPS):
    """Four consecutive frames from each of four places in a clip."""
    frames = [sorted(shared.glob(f"deepfish/images/*/{clip}_f*.jpg")) for clip in clips]
    return [
        (dive, int(image.stem[-6:]), image)
        for dive, images in enumerate(frames)
        for quarter in np.array_split(images, 4)
        for image in quarter[:4]
    ]


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_real_dives_stay_whole_under_any_names(files, shared, name):
    frames = dives(shared)
    split_dataset(write(files, [(name(d, f, n), image) for n, (d, f, image) in enumerate(frames)]), files.root / "out")
    found = sides(files.root / "out")
    assert len(found) == len(frames)
    assert len({(dive, side) for (dive, _, _), side in zip(frames, found)}) == len(CLIPS)
    assert found.count("train") > 0.6 * len(found)
    assert not any(leak.leaks for leak in check_dataset(files.root / "out/data.yaml").leakage)


@pytest.mark.parametrize("name", ["UUID", "second and frame", "two annotators", "one counter"])
def test_two_dives_cannot_fill_three_parts(files, shared, name):
    frames = dives(shared, CLIPS[:2])
    data = write(files, [(NAMES[name](d, f, n), image) for n, (d, f, image) in enumerate(frames)])
    with pytest.raises(UodError, match=r"without a leak.*--by groups\.csv"):
        split_dataset(data, files.root / "out")
    assert not (files.root / "out").exists()


@pytest.mark.parametrize("clips", [("9866_acanthopagrus_palmaris", "7623_F2"), ("7398_F1", "7398_NF2")])
def test_two_dives_that_are_named_in_pieces_cannot_either(files, shared, clips):
    frames = [image for clip in clips for image in sorted(shared.glob(f"deepfish/images/*/{clip}_f*.jpg"))]
    data = write(files, [(f"take{chr(97 + n // 20)}_{n % 20:04d}", image) for n, image in enumerate(frames)])
    with pytest.raises(UodError, match=r"without a leak.*--by groups\.csv"):
        split_dataset(data, files.root / "out")


def test_true_clips_of_one_real_site_are_split_by_their_names(files, shared):
    frames = sorted(shared.glob("deepfish/images/*/7398_*.jpg"))
    report = split_dataset(write(files, [(image.stem, image) for image in frames]), files.root / "out")
    assert report.groups == len({image.stem.rpartition("_")[0] for image in frames})


@pytest.mark.parametrize(
    "name", [lambda n: f"{n:x}z", lambda n: f"reef_{n:04d}", lambda n: f"fish/{n}"], ids=["no clip", "counter", "class"]
)
def test_unrelated_photos_split_by_the_ratio(files, shared, name):
    photos = sorted(shared.glob("fish-photos/images/*/*.jpg"))[:100]
    split_dataset(write(files, [(name(n), photo) for n, photo in enumerate(photos)]), files.root / "out")
    assert [sides(files.root / "out").count(side) for side in ("train", "val", "test")] == [80, 10, 10]
    assert check_dataset(files.root / "out/data.yaml").ok


def test_one_view_on_other_days_is_no_leak_and_splits_by_day(files, uod, shared):
    said = uod("data", "check", shared / "obsea/data.yaml", cwd=files.root).stdout
    assert "No leakage was found" in said
    assert "share only their background" in said
    uod("data", "split", shared / "obsea/data.yaml", "--out", files.root / "out")
    images = list(files.root.glob("out/images/*/*"))
    assert len({(image.name[:8], image.parent.name) for image in images}) == len({image.name[:8] for image in images})
    assert sum(image.parent.name == "train" for image in images) == pytest.approx(0.8 * 226, abs=7)


def test_three_views_without_dates_stay_whole_and_the_advice_gives_the_ratio(files, shared):
    assert "--ratio 8:2" in split_dataset(shared / "kelp/data.yaml", files.root / "three").warnings[-1]
    report = split_dataset(shared / "kelp/data.yaml", files.root / "two", ratio=(8, 2))
    assert not report.warnings and report.parts["train"].images == pytest.approx(480, abs=18)


def test_training_is_warned_of_a_random_split_of_unnamed_frames_and_not_of_one_by_dive(files, shared):
    frames = [(d, files.text(f"{RNG.getrandbits(64):x}.jpg", image.read_bytes())) for d, _, image in dives(shared)]
    images = [image for _, image in frames]
    assert "near-duplicate" in leak_warning([*images[::4], *images[1::4], *images[2::4]], images[3::4])
    assert leak_warning([image for d, image in frames if d], [image for d, image in frames if not d]) is None


def test_a_dive_that_two_annotators_share_is_one_clip_also_where_they_overlap(files):
    images = [
        files.image(f"{annotator}/dive3_{step:04d}.jpg", files.scene(1, step))
        for annotator, steps in (("anna", range(5)), ("ben", range(3, 8)))
        for step in steps
    ]
    assert list(clips_of(images)) == ["dive3"]
    assert len(clips_of([*images[:5], files.image("carl/dive3_0001.jpg", seed=2)])) == 2


def test_named_clips_of_one_fixed_camera_still_split(files):
    images = {
        f"train/{day}_{step}.png": (BOX, files.scene(1, 12 * place + step))
        for place, day in enumerate(("monday", "tuesday", "friday", "sunday"))
        for step in range(4)
    }
    assert split_dataset(files.yolo("set", images), files.root / "out", ratio=(3, 1)).groups == 4


def test_unnamed_frames_of_a_quick_pan_stay_together(files):
    seabeds = [np.random.default_rng(seed).integers(40, 200, (24, 60, 3), np.uint8) for seed in range(4)]
    images = {
        f"train/{dive}x{step}.png": (BOX, cv2.resize(seabed, (500, 200))[:, 24 * step : 24 * step + 200])
        for dive, seabed in enumerate(seabeds)
        for step in range(10)
    }
    assert split_dataset(files.yolo("set", images), files.root / "out", ratio=(3, 1)).groups == 4


def test_sparse_frames_of_one_moving_camera_are_not_taken_for_photos(files):
    data = files.yolo("set", {f"train/dive3_f{300 * n:06d}.jpg": BOX for n in range(12)})
    with pytest.raises(UodError, match="without a leak"):
        split_dataset(data, files.root / "out")


def test_many_sites_in_water_of_one_colour_are_not_merged(files):
    images = {
        f"train/{site}x{step}.png": (BOX, files.scene(site, step) // 5 + 100) for site in range(20) for step in range(3)
    }
    report = split_dataset(files.yolo("set", images), files.root / "out")
    assert [held.images for held in report.parts.values()] == [48, 6, 6]


def test_given_groups_that_share_an_image_are_merged_and_a_split_by_frame_says_that_it_leaks(files):
    images = {f"train/{site}_{n}.jpg": (BOX, files.scene(10 * ord(site) + n)) for site in "abc" for n in range(2)}
    data = files.yolo("set", {**images, **{f"train/d_{n}.jpg": images["train/a_0.jpg"] for n in range(9)}})
    report = split_dataset(data, files.root / "out", by="^.")
    assert (report.groups, report.ledger.findings[0].detail) == (3, "4 became 3")
    assert "this split leaks" in split_dataset(data, files.root / "random", by="frame", ratio=(1, 1)).warnings[-1]


def test_the_search_of_a_large_dataset_finds_the_views_and_copies_that_comparing_all_pairs_does(monkeypatch):
    rng = np.random.default_rng(0)
    views = rng.integers(60, size=1500)
    vectors = (20 * rng.normal(size=(60, 1072))[views] + 20 * rng.normal(size=(1500, 1072))).clip(-127, 127)
    vectors[1::100], views[1::100] = vectors[::100], views[::100]
    monkeypatch.setattr(similarity, "_EXACT", 700)
    near = similarity.Neighbours([row.astype(np.int8).tobytes() for row in vectors])
    assert len(set(zip(views, near.views))) == len(set(near.views)) == 60
    assert sorted(map(tuple, near.pairs(near.is_duplicate).T.tolist()))[::2] == [
        (n, n + 1) for n in range(0, 1500, 100)
    ]


@pytest.mark.parametrize(
    ("name", "clip"),
    [
        ("dive3.mp4.00.00.{}.400000", "dive3.mp4"),
        ("dive3_{}.50", "dive3"),
        ("dive3.mp4#t={}.5", "dive3.mp4"),
        ("cam1_2024-01-31_10-01-{}", "cam1_2024-01-31_10-01-09"),
    ],
)
def test_frames_that_are_named_by_time_are_a_clip_in_order(name, clip):
    images = [Path(f"images/{name.format(second)}.jpg") for second in ("09", "10", "38")]
    assert clips_of(images[::-1]) == {clip: images}
