"""What counts and what does not, in drawn scenes whose answers are known."""

import json
from fractions import Fraction
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uod_plugin.infer import Detections, Tracker
from uod_plugin.survey import surveying
from uod_plugin.survey.scan import Scan


def maxn(kit, out):
    return {(row["recording"], row["species"]): row for row in kit.table(out / "maxn.csv")}


def test_maxn_its_frame_and_the_mean_count(kit, surveyed):
    assert (surveyed / "maxn.csv").read_text().splitlines() == [
        "recording,species,maxn,time_s,frame,mean_count,first_seen_s",
        "day 2/sand,fish,0,,,0,",
        "day 2/sand,crab,0,,,0,",
        "GH010123,fish,4,3.000,90,1.75,0.000",
        "GH010123,crab,0,,,0,",
        "GH010124,fish,2,0.000,0,2,0.000",
        "GH010124,crab,0,,,0,",
        "reef,fish,3,2.000,60,1.5,0.000",
        "reef,crab,2,1.000,30,1.5,1.000",
    ]
    activity = kit.table(surveyed / "activity.csv", recording="reef", species="fish")
    assert [int(row["count"]) for row in activity] == [1] * 6 + [3] * 3 + [1] * 3


def test_gopro_chapters_are_one_recording_with_tracks_across_the_join(kit, surveyed):
    files = kit.table(surveyed / "videos.csv", recording="GH010123")
    assert [(row["video"], row["status"], row["frames_decoded"], row["start_s"]) for row in files] == [
        ("GH010123.MP4", "ok", "60", "0.000"),
        ("GH020123.MP4", "ok", "60", "2.000"),
    ]
    tracks = kit.table(surveyed / "tracks.csv", recording="GH010123")
    assert [(row["first_frame"], row["last_frame"]) for row in tracks] == [("0", "110")] + [("90", "110")] * 3


def test_boxes_are_in_the_source_pixels(kit, surveyed):
    boxes = kit.table(surveyed / "detections.csv", recording="GH010124", frame="10")
    corners = sorted([float(row[name]) for name in ("x1", "y1", "x2", "y2")] for row in boxes)
    assert np.array(corners) == pytest.approx(np.array([[16, 16, 32, 32], [56, 16, 72, 32]]), abs=0.1)


def test_the_folder_records_the_model_and_the_settings(surveyed, detector):
    record = json.loads((surveyed / "survey.json").read_text())
    assert (record["format"], record["settings"]["fps"]) == (2, 3)
    assert record["model"]["sha256"] == sha256(detector.read_bytes()).hexdigest()


def test_start_and_minutes_bound_the_counts_and_the_account(kit, survey, dives, tmp_path):
    done = survey(dives, tmp_path, "--fps", 3, "--start", "0:01.5", "--minutes", 0.025, ok=False)
    assert maxn(kit, tmp_path)["GH010123", "fish"]["maxn"] == "1"
    sampled = kit.table(tmp_path / "activity.csv", recording="GH010123")
    assert [int(row["frame"]) for row in sampled] == [50, 60, 70, 80]
    assert [row["frames_decoded"] for row in kit.table(tmp_path / "videos.csv", recording="reef")] == ["45"]
    assert ("GH010124", "fish") not in maxn(kit, tmp_path)
    assert "error: GH010124: has no frame in the stretch" in done.stderr
    assert "ends after 0.01 of the 0.025 minutes" in kit.table(tmp_path / "recordings.csv")[0]["note"]


def test_samples_keep_in_step_with_a_camera_at_29_97_frames_a_second(kit, detector, tmp_path):
    kit.video(tmp_path / "a.mp4", 1100, fps=Fraction(30000, 1001))
    surveying.survey([tmp_path / "a.mp4"], tmp_path / "out", detector)
    assert [int(row["frame"]) for row in kit.table(tmp_path / "out" / "activity.csv")] == list(range(0, 1100, 10))


def test_by_default_a_short_clip_is_sampled_faster(kit, survey, tmp_path):
    kit.video(tmp_path / "in" / "short.mp4", 50, lambda n: kit.school(3 if 11 <= n < 15 else 1), fps=25)
    kit.video(tmp_path / "in" / "long.mp4", 180, fps=6)
    survey(tmp_path / "in", tmp_path / "out")
    assert maxn(kit, tmp_path / "out")["short", "fish"]["maxn"] == "3"
    assert [row["frames_sampled"] for row in kit.table(tmp_path / "out" / "recordings.csv")] == ["90", "50"]


def test_the_store_can_be_counted_again_at_another_threshold(kit, survey, tmp_path):
    kit.video(tmp_path / "a.mp4", 30, lambda n: [kit.square(16, 16, 0.9), kit.square(96, 16, 0.3)])
    survey(tmp_path / "a.mp4", tmp_path / "out", "--fps", 3, "--conf", 0.6)
    scan = Scan.load(next((tmp_path / "out" / "store").glob("*.npz")))
    assert np.array_equal(scan.recounted(0.6).tracks, scan.tracks)
    assert [np.count_nonzero(scan.recounted(conf).tracks) for conf in (0.2, 0.6, 0.95)] == [6, 3, 0]


def follow(frames, fps=3):
    """The tracks of 20-pixel fish, given by their corners, in a picture 1000 wide."""
    boxes = (np.float32([(x, y, x + 20, y + 10, 0.8, 0) for x, y in frame]).reshape(-1, 6) for frame in frames)
    return track_ids(boxes, fps)


def track_ids(frames, fps=3):
    video = (Detections(rows, (1000, 1000), number, number / fps) for number, rows in enumerate(frames))
    return [found.track_id.tolist() for found in Tracker(0.5).run(video)]


def test_fish_that_meet_in_one_frame_only_are_both_counted():
    frames = [[(0, 0)], [(200, 0)], [(400, 0), (900, 500)], [(700, 500)], [(500, 500)]]
    assert follow(frames) == [[1], [1], [1, 2], [2], [2]]


def test_fast_fish_keep_their_tracks_when_they_cross_or_are_missed():
    frames = [[(100 * step, 100), (900 - 100 * step, 130)] for step in range(10)]
    frames[7].pop()
    assert follow(frames) == [[1, 2]] * 7 + [[1]] + [[1, 2]] * 2


def test_a_school_is_counted_at_a_rate_too_low_to_follow_it():
    frames = np.random.default_rng(0).uniform(0, 1000, (8, 12, 2))
    assert [np.count_nonzero(tracks) for tracks in follow(frames, fps=0.2)] == [12] * 8


@given(st.integers(0, 5), st.integers(0, 60), st.integers(0, 7), st.integers(0, 600), st.integers(0, 60))
def test_one_false_box_never_raises_maxn(fish, speed, when, x, y):
    frames = [[(100 * at + speed * step, 30) for at in range(fish)] for step in range(8)]
    frames[when].append((x, y))
    assert max(map(np.count_nonzero, follow(frames))) == fish


def test_the_only_sample_of_a_recording_is_counted_as_it_stands():
    assert follow([[(0, 0), (500, 0)]]) == [[1, 2]]


def test_two_labels_on_one_animal_count_once():
    boxes = np.float32([(0, 0, 20, 10, 0.9, 0), (1, 0, 21, 10, 0.7, 1)])
    assert track_ids([boxes] * 2) == [[1, 0]] * 2


@pytest.mark.parametrize(
    ("second", "animals"),
    [
        ((136, 100, 236, 140), 1),  # at an IoU of 0.47
        ((175, 108, 203, 132), 1),  # its tail
        ((100, 105, 130, 138), 1),  # its head
        ((135, 112, 165, 126), 2),  # a small fish in front of its flank
        ((176, 101, 198, 110), 2),  # a slim one in front of its tail
        ((160, 100, 260, 140), 2),  # a neighbour that overlaps it
    ],
)
@pytest.mark.parametrize("score", [0.6, 0.9])
def test_a_second_box_on_a_fish_is_no_second_fish(second, score, animals):
    boxes = np.float32([(100, 100, 200, 140, 0.8, 0), (*second, score, 0)])
    upright = boxes[:, [1, 0, 3, 2, 4, 5]]
    assert [np.count_nonzero(track_ids([rows] * 2)[1]) for rows in (boxes, upright)] == [animals] * 2


def test_a_dense_school_keeps_its_count_though_a_tenth_is_missed_in_each_frame():
    rng = np.random.default_rng(0)
    places = np.mgrid[:20, :15].reshape(2, -1).T * (45, 30)
    frames = [(places + 12 * step + rng.normal(0, 2, places.shape))[rng.random(300) > 0.1] for step in range(8)]
    assert all(np.count_nonzero(tracks) >= 0.97 * len(tracks) for tracks in follow(frames))
