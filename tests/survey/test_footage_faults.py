"""Video as it comes from the field, all in one folder and one run."""

import itertools
import struct
from types import SimpleNamespace

import pytest

from uod_plugin.survey.recordings import find_recordings

VARIABLE_MS = [0, *itertools.accumulate([33] * 99 + [100] * 166 + [33] * 34)]


@pytest.fixture(scope="module")
def field(kit, survey, tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    out, square = folder / "results", kit.square

    def late_pair(number):
        return kit.school(2 * (number >= 280))

    def edit(path, change):
        path.write_bytes(change(bytearray(path.read_bytes())))

    def zero(data):
        data[len(data) // 2 : len(data) // 2 + len(data) // 50] = bytes(len(data) // 50)
        return data

    def turn(data):
        struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)
        return data

    edit(kit.video(folder / "holed.mp4", 300, late_pair, noise=60), zero)
    for name, options in {"avi": {"codec": "mpeg4"}, "mkv": {}, "mp4": {"movflags": "faststart"}}.items():
        path = kit.video(folder / f"cut.{name}", 120, lambda n: kit.school(1), noise=60, **options)
        edit(path, lambda data: data[: len(data) // 2])
    kit.video(folder / "variable.mp4", 300, late_pair, times_ms=VARIABLE_MS)
    edit(kit.video(folder / "joined.ts", 300, late_pair), lambda data: data * 2)
    kit.video(folder / "camcorder.m2ts", 30, lambda n: kit.school(1)).rename(folder / "00001.MTS")
    (folder / "empty.mp4").touch()
    (folder / "link.mp4").symlink_to(folder / "unplugged" / "a.mp4")
    for number in range(25):
        with (folder / f"dive{number}.braw").open("wb") as file:
            file.truncate(2 << 20)
    edit(
        kit.video(folder / "turned.mp4", 30, lambda n: [(x, y, 0.9, kit.RED) for x in (32, 48) for y in (16, 32)]), turn
    )
    kit.video(folder / "steady.mp4", 60, lambda n: [square(100, 50, 0.6)])
    kit.video(folder / "fast.mp4", 50, lambda n: [square(4 * n + 8, 20 + n // 10 * 8)])
    kit.video(folder / "glint.mp4", 60, lambda n: kit.school(1) + [square(56, 16)] * (n == 30))
    kit.video(folder / "glint alone.mp4", 60, lambda n: [square(56, 16)] * (n == 30))
    for name in ("GX010007", "GX030007"):
        kit.video(folder / f"{name}.MP4", 30, lambda n: kit.school(1))
    done = survey(folder, out, "--fps", 3, ok=False)
    return SimpleNamespace(
        done=done,
        out=out,
        folder=folder,
        videos={row["video"]: row for row in kit.table(out / "videos.csv")},
        maxn={row["recording"]: row for row in kit.table(out / "maxn.csv", species="fish")},
    )


def test_a_hole_is_reported_and_what_follows_is_counted(field):
    row = field.videos["holed.mp4"]
    assert row["status"] == "damaged"
    assert 285 <= int(row["frames_decoded"]) == 300 - int(row["frames_missing"]) < 300
    assert row["gaps"].startswith(("damage from 4.", "damage from 5."))
    assert f"error: holed.mp4: {row['gaps']}" in field.done.stderr
    assert [field.maxn["holed"][column] for column in ("maxn", "frame", "time_s")] == ["2", "280", "9.333"]


@pytest.mark.parametrize("name", ["cut.avi", "cut.mkv", "cut.mp4"])
def test_a_truncated_file_is_counted_as_far_as_it_goes(field, name):
    row = field.videos[name]
    assert (row["status"], field.maxn[name]["maxn"]) == ("damaged", "1")
    assert 35 < int(row["frames_decoded"]) < 70
    assert "cut short" in row["gaps"]


def test_a_variable_frame_rate_gives_presentation_times(field):
    assert (field.videos["variable.mp4"]["status"], field.videos["variable.mp4"]["frames_decoded"]) == ("ok", "300")
    row = field.maxn["variable"]
    assert 280 <= int(row["frame"]) < 291
    assert float(row["time_s"]) == VARIABLE_MS[int(row["frame"])] / 1000


def test_joined_transport_streams_have_rising_times(kit, field):
    assert (field.videos["joined.ts"]["status"], field.videos["joined.ts"]["frames_decoded"]) == ("ok", "600")
    times = [float(row["time_s"]) for row in kit.table(field.out / "activity.csv", recording="joined")]
    assert times == pytest.approx([step / 3 for step in range(60)], abs=0.001)


def test_a_camcorder_file_in_a_folder_is_read(field):
    assert (field.videos["00001.MTS"]["frames_decoded"], field.maxn["00001"]["maxn"]) == ("30", "1")


@pytest.mark.parametrize(("name", "cause"), [("empty", "the file is empty"), ("link", "No such file")])
def test_an_unreadable_file_is_reported_and_has_no_count(field, name, cause):
    row = field.videos[f"{name}.mp4"]
    assert (row["status"], row["frames_decoded"]) == ("unreadable", "0")
    assert cause in row["gaps"]
    assert name not in field.maxn
    assert f"error: {name}.mp4" in field.done.stderr


def test_every_large_file_of_an_unknown_kind_is_mentioned(field):
    assert field.done.stderr.count(".braw: was not taken for a video") == 25


def test_a_missing_chapter_is_a_loss(kit, field):
    assert "chapter is missing" in field.videos["GX020007.MP4"]["gaps"]
    assert kit.table(field.out / "recordings.csv", recording="GX010007")[0]["status"] == "damaged"


def test_rotation_is_applied(kit, field):
    (box,) = kit.table(field.out / "detections.csv", recording="turned", frame="0")
    centre = [(float(box[f"{axis}1"]) + float(box[f"{axis}2"])) / 2 for axis in "xy"]
    assert centre == pytest.approx([128 - 32, 48], abs=4)


def test_a_stride_keeps_source_numbers(kit, survey, field, tmp_path):
    survey(field.folder / "steady.mp4", tmp_path, "--fps", 6)
    assert [int(row["frame"]) for row in kit.table(tmp_path / "detections.csv")] == list(range(0, 60, 5))


@pytest.mark.parametrize(("name", "boxes"), [("steady", "6"), ("fast", "5")])
def test_a_faint_steady_fish_and_a_small_fast_one_each_have_one_track(kit, field, name, boxes):
    assert [row["boxes"] for row in kit.table(field.out / "tracks.csv", recording=name)] == [boxes]
    assert field.maxn[name]["maxn"] == "1"


def test_one_false_box_does_not_set_maxn(field):
    assert (field.maxn["glint"]["maxn"], field.maxn["glint alone"]["maxn"]) == ("1", "0")


def test_memory_is_flat_on_a_long_video(kit, python, detector, tmp_path):
    script = """
import resource, sys
from uod_plugin.survey.surveying import Settings, survey
for video in sys.argv[2:]:
    survey([video], video + ".out", sys.argv[1], Settings(fps=10))
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    short, long = kit.video(tmp_path / "short.ts", 300, lambda n: kit.school(3)), tmp_path / "long.ts"
    long.write_bytes(short.read_bytes() * 10)
    early, late = map(int, python("-c", script, detector, short, long).stdout.split())
    assert late < early * 1.08


def chapters(folder, *names, given=None):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    recordings, _ = find_recordings([folder / name for name in given] if given else [folder])
    return {recording.name: [video.name for video in recording.videos] for recording in recordings}


def test_chapters_are_joined_by_camera_number_and_folder(tmp_path):
    old, renamed = ["GOPR0009.MP4", "GP010009.MP4", "GP020009.MP4"], ["s1_gx010009.mp4", "s1_gx020009.mp4"]
    assert chapters(tmp_path, *old, *renamed, "b/GH010009.MP4", "GH010009.MP4", "GH020009.MP4", "._GH030009.MP4") == {
        "b/GH010009": ["b/GH010009.MP4"],
        "GH010009": ["GH010009.MP4", "GH020009.MP4"],
        "GOPR0009": old,
        "s1_gx010009": renamed,
    }


def test_a_named_chapter_brings_its_recording_once(tmp_path):
    names = ["GH010009.MP4", "GH020009.MP4", "GH030009.MP4"]
    assert chapters(tmp_path, *names, "GH010010.MP4", given=names[1:]) == {"GH010009": names}


def test_footage_kept_in_a_survey_s_folder_is_found(tmp_path):
    names = "site/survey.json", "site/store/a.npz", "site/annotated/a.mp4", "site/a.mp4", "b.mp4"
    assert list(chapters(tmp_path, *names)) == ["b", "site/a"]


def test_other_cameras_chapters_are_joined_where_their_names_prove_it(tmp_path):
    dji, loop = ["DJI_0001_001.MP4", "DJI_0001_002.MP4"], ["GHAA0007.MP4", "GHAA0008.MP4"]
    assert chapters(tmp_path, *dji, *loop, "DJI_0002_001.MP4", "GHAB0009.MP4", "00000.MTS", "00001.MTS") == {
        "00000": ["00000.MTS"],
        "00001": ["00001.MTS"],
        "DJI_0001_001": dji,
        "DJI_0002_001": ["DJI_0002_001.MP4"],
        "GHAA0007": loop,
        "GHAB0009": ["GHAB0009.MP4"],
    }


def test_previews_are_no_recordings_but_show_a_lost_chapter(tmp_path):
    insta = "VID_20270131_101500_00_004.insv", "LRV_20270131_101500_11_004.insv"
    names = "GX010009.MP4", "GL010009.LRV", "GX010009.THM", "GL020009.LRV", "DJI_0003.MP4", "DJI_0003.LRF", *insta
    assert chapters(tmp_path, *names, "DJI_0004.LRF", given=names) == {
        "DJI_0003": ["DJI_0003.MP4"],
        "GX010009": ["GX010009.MP4", "GX020009.MP4"],
        "VID_20270131_101500_00_004": [insta[0]],
    }
    assert find_recordings([tmp_path])[1] == [
        f"{tmp_path / 'DJI_0004.LRF'}: is the preview of a video that is not there"
    ]
    assert chapters(tmp_path, given=["GX010009.MP4"]) == {"GX010009": ["GX010009.MP4", "GX020009.MP4"]}
