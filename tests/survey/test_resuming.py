"""Runs that are killed, repeated, changed or spread over a cluster."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.common.locking import locked_folder
from uod_plugin.survey import surveying
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.surveying import Extras, Settings


def test_a_killed_run_resumes_to_the_same_tables(kit, survey, detector, dives, tmp_path):
    videos, out = shutil.copytree(dives, tmp_path / "dives"), tmp_path / "out"
    long = kit.video(videos / "wall.ts", 90, lambda n: kit.school(n // 20))
    long.write_bytes(long.read_bytes() * 20)
    command = [Path(sys.executable).with_name("uod"), "survey", videos, "--out", out, "--model", detector, "--fps", "9"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and len(list(out.glob("store/[!.]*.npz"))) < 2:
            time.sleep(0.002)
        run.kill()
    done = {path: path.stat().st_mtime_ns for path in out.glob("store/[!.]*.npz")}
    assert 2 <= len(done) < 5
    with pytest.raises(UodError, match="is not done"):
        surveying.publish(out)
    assert not (out / "maxn.csv").exists()
    (out / ".maxn.0123abcd.partial.csv").write_text("half a table")

    assert "left" in survey(videos, out, "--fps", 9).stderr
    survey(videos, tmp_path / "plain", "--fps", 9)
    assert kit.tables(out) == kit.tables(tmp_path / "plain")
    assert done == {path: path.stat().st_mtime_ns for path in done}


def test_a_dask_cluster_gives_the_same_tables(kit, survey, dives, surveyed, dask_cluster, tmp_path):
    survey(dives.name, tmp_path, "--fps", 3, "--scheduler", dask_cluster.scheduler_address, cwd=dives.parent)
    assert kit.tables(tmp_path) == kit.tables(surveyed)
    assert sum(kind.state_counts["memory"] for kind in dask_cluster.scheduler.task_prefixes.values()) == 4


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (Settings(), "--fps 3"),
        (Settings(3, start_s=1), "--start 0"),
        (Settings(3, minutes=1), "no --minutes"),
    ],
)
def test_other_settings_are_refused(kit, detector, dives, surveyed, results, settings, cause):
    with pytest.raises(UodError, match=f"was begun with {cause}"):
        surveying.survey([dives], results, detector, settings)
    assert (results / "survey.json").read_bytes() == (surveyed / "survey.json").read_bytes()


def test_a_survey_goes_on_with_the_packaged_model_that_began_it(uod, kit, tmp_path):
    video, out = kit.video(tmp_path / "a.mp4", 3), tmp_path / "out"
    surveying.survey([video], out, "uod-fish.pt")
    assert "1 of 1 recordings were already done" in uod("survey", video, "--out", out).stderr
    assert Survey.load(out).model == "uod-fish.pt"
    with pytest.raises(UodError, match=r"was begun with another model \(uod-fish.pt"):
        surveying.survey([video], out, "uod-fish-large.pt")


def test_another_model_of_the_same_name_is_refused(kit, survey, dives, results, tmp_path):
    other = kit.detector(tmp_path / "squares.onnx", ["fish", "prawn"])
    assert "was begun with another model" in survey(dives, results, "--fps", 3, model=other, ok=False).stderr


def test_other_videos_other_files_a_later_format_and_a_second_writer_are_refused(kit, detector, dives, results):
    def run(videos, out):
        surveying.survey([videos], out, detector, Settings(3))

    with pytest.raises(UodError, match="was begun with other videos"):
        run(kit.video(results.parent / "wreck.mp4", 3), results)
    with pytest.raises(UodError, match="already holds files"):
        run(dives, dives)
    with locked_folder(results), pytest.raises(UodError, match="another run"):
        run(dives, results)
    record = results / "survey.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "format": 3}))
    with pytest.raises(UodError, match="from a later uod_plugin"):
        run(dives, results)


def test_videos_that_changed_are_read_again_and_lose_their_review(kit, detector, dives, results, tmp_path):
    videos, review = shutil.copytree(dives, tmp_path / "dives"), tmp_path / "review.csv"
    review.write_text("recording,species,maxn\nGH010124,fish,9\nGH010123,fish,8\n")
    surveying.publish(results, Extras(review))
    kit.video(videos / "GH020124.MP4", 30, lambda n: kit.school(5))
    (videos / "reef.mp4").unlink()
    (results / "viame" / "mine.csv").write_text("a user's own")
    outcome = surveying.survey([videos], results, detector, Settings(3))
    assert outcome.maxn == {"day 2/sand": {}, "GH010123": {"fish": 8}, "GH010124": {"fish": 5}}
    assert [note.partition(":")[0] for note in outcome.notes] == [
        "2 of 3 recordings were already done",
        "reef",
        "GH010124",
    ]
    assert [(results / "viame" / name).exists() for name in ("reef.csv", "mine.csv")] == [False, True]


def test_a_damaged_store_is_made_again(kit, detector, dives, surveyed, results):
    for size, path in enumerate(results.glob("store/*.npz")):
        path.write_bytes(path.read_bytes()[: size * 700])
    surveying.survey([dives], results, detector, Settings(3))
    assert kit.tables(results) == kit.tables(surveyed)


def test_a_damaged_recording_keeps_its_review_when_another_machine_tries_it_again(kit, detector, tmp_path, monkeypatch):
    video = kit.video(tmp_path / "cut.mkv", 120, lambda n: kit.school(1), noise=60)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    (tmp_path / "review.csv").write_text("recording,species,maxn\ncut,fish,5\n")
    surveying.survey([video], tmp_path / "out", detector, Settings(3), Extras(tmp_path / "review.csv"))
    scan_here, tried = surveying._scan_here, []

    def a_pixel_off(*arguments):
        scan, crops = scan_here(*arguments)
        tried.append(scan.recording)
        return replace(scan, boxes=scan.boxes + np.float32([1, 0, 1, 0, 0, 0])), crops

    monkeypatch.setattr(surveying, "_scan_here", a_pixel_off)
    assert surveying.survey([video], tmp_path / "out", detector, Settings(3)).maxn["cut"] == {"fish": 5}
    assert tried == ["cut"]


def test_another_dive_with_the_same_file_names_takes_neither_the_folder_nor_the_review(kit, detector, tmp_path):
    def run(day, out, extras=Extras()):  # noqa: B008
        return surveying.survey([tmp_path / day], tmp_path / out, detector, Settings(3), extras)

    for day, noise in (("monday", 0), ("friday", 40)):
        for name in ("left", "right"):
            kit.video(tmp_path / day / f"{name}.mp4", 12, noise=noise)
    run("monday", "out")
    with pytest.raises(UodError, match="was begun with other videos"):
        run("friday", "out")
    review, check = tmp_path / "review.csv", next(Survey.load(tmp_path / "out").scans()).check
    review.write_text(f"recording,species,maxn,check\nleft,fish,2,{check}\n")
    assert run("monday", "out", Extras(review)).maxn["left"] == {"fish": 2}
    with pytest.raises(UodError, match="reviews other counts"):
        run("friday", "other", Extras(review))


def test_a_last_chapter_that_has_gone_is_mentioned(detector, dives, results, tmp_path):
    videos = shutil.copytree(dives, tmp_path / "dives")
    (videos / "GH020123.MP4").unlink()
    notes = surveying.survey([videos], results, detector, Settings(3)).notes
    assert notes[1:] == ["GH020123.MP4: has changed or gone, so GH010123 was counted anew"]


def test_a_video_that_was_replaced_gets_no_old_boxes_and_does_not_take_the_counts(kit, detector, tmp_path):
    video, out = kit.video(tmp_path / "a.mp4", 12, lambda n: kit.school(1)), tmp_path / "out"
    surveying.survey([video], out, detector, Settings(3))
    kit.video(video, 24, lambda n: kit.school(2))
    for extras in (Extras(to_label=1), Extras(video=True)):
        with pytest.raises(UodError, match="has moved or changed"):
            surveying.publish(out, extras)
    with pytest.raises(UodError, match="was begun with other videos"):
        surveying.survey([video], out, detector, Settings(3))
    assert surveying.publish(out).maxn == {"a": {"fish": 1}}


def test_a_reused_card_with_the_same_names_and_sizes_is_refused(kit, detector, tmp_path):
    def film(fish):
        for name, count in (("GH010001.MP4", 1), ("GH010002.MP4", fish)):
            video = kit.video(tmp_path / "card" / name, 12, lambda n, count=count: kit.school(count))
            video.write_bytes(video.read_bytes().ljust(9000, b"\0"))
        return surveying.survey([tmp_path / "card"], tmp_path / "out", detector, Settings(3))

    film(2)
    assert film(2).notes[0] == "2 of 2 recordings were already done", "only their dates have changed"
    with pytest.raises(UodError, match=r"was begun with other videos \(.*GH010002"):
        film(3)
    assert surveying.publish(tmp_path / "out").maxn["GH010002"] == {"fish": 2}


def test_a_copy_that_was_broken_off_is_counted_anew_once_it_is_whole(kit, detector, tmp_path):
    video = kit.video(tmp_path / "a.mkv", 90, lambda n: kit.school(1 + (n >= 60)), noise=60)
    whole = video.read_bytes()
    for content, fish in ((whole[: len(whole) // 2], 1), (whole, 2)):
        video.write_bytes(content)
        assert surveying.survey([video], tmp_path / "out", detector, Settings(3)).maxn == {"a": {"fish": fish}}


def test_the_threshold_changes_without_the_videos_unless_a_review_would_be_lost(kit, uod, detector, tmp_path):
    faint = lambda n: kit.school(1) + [kit.square(96, 64, 0.45)] * (n >= 30)  # noqa: E731
    videos, out = tmp_path / "dives", tmp_path / "out"
    kit.video(videos / "faint.mp4", 60, faint)
    kit.video(videos / "plain.mp4", 30, lambda n: kit.school(2))
    surveying.survey([videos], tmp_path / "direct", detector, Settings(3, conf=0.25))
    assert surveying.survey([videos], out, detector, Settings(3, conf=0.6)).maxn["faint"] == {"fish": 1}
    videos.rename(tmp_path / "away")
    assert "faint: MaxN 2 fish" in uod("survey", "--out", out, "--conf", 0.25).stdout
    assert kit.tables(out) == kit.tables(tmp_path / "direct")
    (tmp_path / "away").rename(videos)
    assert surveying.survey([videos], out, detector, Settings(3)).maxn["faint"] == {"fish": 2}

    review = tmp_path / "review.csv"
    review.write_text("recording,species,maxn\nplain,fish,5\n")
    surveying.publish(out, Extras(review))
    assert surveying.publish(out, conf=0.6).maxn == {"faint": {"fish": 1}, "plain": {"fish": 5}}
    review.write_text("recording,species,maxn\nfaint,fish,4\n")
    surveying.publish(out, Extras(review))
    with pytest.raises(UodError, match="would change the boxes of faint, which was reviewed"):
        surveying.publish(out, conf=0.25)
    assert surveying.publish(out).maxn == {"faint": {"fish": 4}, "plain": {"fish": 5}}
