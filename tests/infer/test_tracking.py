"""Tracks, their classes and their counts, in drawn scenes whose answers are known."""

import gc
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uod_plugin.infer import ClassVote, Counts, Detections, Line, Tracker


def frame(number, time_s, *fish):
    """Each fish is 40 by 20 pixels, and given by its corner, then its score and class."""
    rows = [(x, y, x + 40, y + 20, *(rest or (0.8, 0))) for x, y, *rest in fish]
    return Detections(np.float32(rows), (1000, 1000), number, time_s)


def tracks(frames):
    return [found.track_id.tolist() for found in Tracker().run(frames)]


@pytest.mark.parametrize(("classes", "winner"), [((0, 0, 1, 1), 1), ((0, 1, 2, 3), 2), ((3, 3, 0, 3), 3)])
def test_a_fish_whose_class_changes_is_one_track_of_the_class_it_votes_for(classes, winner):
    video = [frame(n, n / 3, (10 * n, 0, score, classes[n])) for n, score in enumerate((0.5, 0.6, 0.9, 0.7))]
    tracked, vote = list(Tracker().run(video)), ClassVote()
    assert [(*found.track_id, *found.class_id) for found in tracked] == [(1, class_id) for class_id in classes]
    for found in tracked:
        vote.add(found)
    assert [vote.apply(found).class_id.tolist() for found in tracked] == [[winner]] * 4


def test_a_running_vote_follows_the_scores_so_far_and_leaves_stray_boxes_alone():
    video = [frame(n, n / 3, (0, 0, 0.6 + n / 100, int(n > 1))) for n in range(5)]
    video[2] = frame(2, 2 / 3, (0, 0, 0.62, 1), (900, 900, 0.5, 7))
    vote, classes = ClassVote(), []
    for found in Tracker().run(video):
        vote.add(found)
        classes.append(vote.apply(found).class_id.tolist())
    assert classes == [[0], [0], [0, 7], [1], [1]]


def test_in_a_time_lapse_each_box_is_a_track_of_its_own():
    video = [frame(0, 0, (0, 0), (500, 0)), frame(1, 60), frame(2, 120, (0, 0)), frame(3, 180, (0, 0))]
    assert tracks(video) == [[1, 2], [], [3], [4]]


@pytest.mark.parametrize("fps", [0.5, 1, 5])
def test_at_a_survey_s_rates_a_box_still_needs_confirming(fps):
    video = [frame(n, n / fps, (0, 0), *[(900, 900)] * (n == 2)) for n in range(5)]
    assert tracks(video) == [[1], [1], [1, 0], [1], [1]]


@pytest.mark.parametrize("step", [10, 200], ids=["firm links", "loose links"])
@pytest.mark.parametrize(("scores", "track"), [((0.3, 0.9), 0), ((0.9, 0.3), 0), ((0.6, 0.6), 1), ((0.3,) * 3, 1)])
def test_a_lone_faint_box_needs_a_third_sighting(scores, track, step):
    video = [frame(n, n / 3) for n in range(20)]
    video[2 : 2 + len(scores)] = [frame(n, n / 3, (step * n, 0, score, 0)) for n, score in enumerate(scores, 2)]
    assert list(filter(None, tracks(video))) == [[track]] * len(scores)


def test_two_faint_sightings_are_enough_beside_another_fish_or_in_a_burst_of_two():
    faint = (900, 900, 0.3, 0)
    assert tracks([frame(n, n / 3, (0, 0), *[faint] * (n in (1, 2))) for n in range(4)]) == [[1], [1, 2], [1, 2], [1]]
    assert tracks([frame(n, time_s, faint) for n, time_s in enumerate((0, 1, 300, 301))]) == [[1], [1], [2], [2]]


@pytest.mark.parametrize(("fish", "fps"), [(8, 3), (2, 3), (1, 1), (1, 0.5)])
def test_two_faint_sightings_are_enough_for_a_school_or_a_second_apart(fish, fps):
    school = [(100 * place, 0, 0.3, 0) for place in range(fish)]
    video = [frame(n, n / fps, *school * (n in (2, 3))) for n in range(20)]
    assert list(filter(None, tracks(video))) == [list(range(1, fish + 1))] * 2


def test_no_track_crosses_the_pause_between_two_bursts():
    assert tracks([frame(n, time_s, (0, 0)) for n, time_s in enumerate((0, 1, 300, 301))]) == [[1], [1], [2], [2]]


def live(frames):
    return [found.track_id.tolist() for found in map(Tracker().update, frames)]


def test_live_a_fish_has_its_track_from_its_second_frame_and_a_stray_box_has_none():
    video = [frame(n, n / 30, (3 * n, 0), *[(900, 900)] * (n == 2)) for n in range(4)]
    assert live(video) == [[0], [1], [1, 0], [1]]


def test_live_a_time_lapse_counts_once_it_has_shown_itself():
    assert live([frame(n, 60 * n, (0, 0)) for n in range(3)]) == [[0], [1], [2]]


@pytest.mark.parametrize("follow", [live, tracks])
@pytest.mark.parametrize(("hidden_s", "track"), [(0.3, 1), (2, 2)])
def test_a_fish_that_is_hidden_for_a_moment_keeps_its_track(follow, hidden_s, track):
    video = [frame(n, n / 30, *[(n, 0)] * (not 20 <= n < 20 + 30 * hidden_s)) for n in range(100)]
    assert follow(video)[-1] == [track]


def test_tracks_go_on_when_the_stream_changes_its_size():
    video = [frame(n, n / 30, (500 + n, 500), (800, 200)) for n in range(10)]
    video[5:] = [Detections(one.rows * (0.5, 0.5, 0.5, 0.5, 1, 1), (500, 500), 0, one.time_s) for one in video[5:]]
    assert live(video)[1:] == [[1, 2]] * 9


def counted(video, line=None, is_live=True):
    counts = Counts(line)
    list(map(counts.update, video) if is_live else counts.run(video))
    return counts.by_class()


def swim(*legs, y=500, fps=30, seed=0):
    """One fish's centre: where it starts, then pairs of where it goes and in how many seconds. Its box jitters."""
    xs, rng = [legs[0]], np.random.default_rng(seed)
    for x, seconds in zip(legs[1::2], legs[2::2]):
        xs += np.linspace(xs[-1], x, round(seconds * fps) + 1)[1:].tolist()
    return [(x - 20 + rng.normal(0, 2), y - 10 + rng.normal(0, 1)) for x in xs]


def scene(*fish, fps=30):
    return [frame(n, n / fps, *(one[n] for one in fish if n < len(one))) for n in range(max(map(len, fish)))]


@pytest.mark.parametrize("is_live", [True, False])
@pytest.mark.parametrize("fps", [30, 5])
@pytest.mark.parametrize(
    ("legs", "y", "crossings"),
    [
        ((400, 600, 3), 500, (1, 0)),
        ((600, 400, 3), 500, (0, 1)),
        ((400, 500, 2, 500, 6, 600, 2), 500, (1, 0)),  # it lingers on the line, and goes on
        ((400, 500, 2, 500, 6, 400, 2), 500, (0, 0)),  # or turns back
        ((400, 510, 2, 490, 1, 510, 1, 490, 1, 600, 2), 500, (1, 0)),  # or wavers
        ((400, 600, 4, 400, 4, 600, 4), 500, (2, 1)),
        ((400, 600, 3), 900, (0, 0)),  # past the line's end
    ],
)
def test_crossings_are_exact(legs, y, crossings, fps, is_live):
    counts = counted(scene(swim(*legs, y=y, fps=fps), fps=fps), Line(0.5, 0.8, 0.5, 0.2), is_live)[0]
    assert (counts["right"], counts["left"], counts["total"]) == (*crossings, 1)


def test_a_fish_that_crosses_between_its_first_two_frames_is_counted_live():
    assert counted(scene([(x, 500) for x in (440, 500, 560, 620)]), Line(0.5, 0, 0.5, 1))[0]["right"] == 1


@pytest.mark.parametrize("ends", [(0, 0.5, 1, 0.5), (1, 0.6, 0, 0.4)])
def test_a_level_line_counts_down_and_up_whichever_way_it_is_drawn(ends):
    counts = counted(scene([(300, y) for y in range(300, 700, 4)]), Line(*ends))
    assert counts == {0: {"now": 1, "maxn": 1, "total": 1, "down": 1, "up": 0}}


@given(st.lists(st.tuples(st.booleans(), st.floats(1.5, 3)), min_size=1, max_size=8), st.integers(0, 99))
def test_a_run_of_fish_in_both_directions_is_counted_though_a_tenth_of_the_boxes_is_missed(run, seed):
    fish = [
        swim(*((300, 700) if goes_right else (700, 300)), seconds, y=100 + 40 * lane, seed=seed + lane)
        for lane, (goes_right, seconds) in enumerate(run)
    ]
    rng, right = np.random.default_rng(seed), sum(goes_right for goes_right, _ in run)
    counts = counted([found[rng.random(len(found)) > 0.1] for found in scene(*fish)], Line(0.5, 0, 0.5, 1))[0]
    assert (counts["right"], counts["left"], counts["total"]) == (right, len(run) - right, len(run))


def test_along_a_transect_each_animal_counts_once_in_the_class_that_it_votes_for():
    def passing(n):
        """A crab comes into view every two seconds, and is taken for a fish at first."""
        ages = [(n - 60 * animal, animal) for animal in range(8)]
        return [(100 + 150 * (animal % 5), 6 * age, 0.8, int(age > 5)) for age, animal in ages if 0 <= age < 150]

    assert counted([frame(n, n / 30, *passing(n)) for n in range(600)]) == {1: {"now": 0, "maxn": 3, "total": 8}}


def test_counting_takes_no_more_memory_as_animals_come_and_go():
    counts, sizes = Counts(Line(0.5, 0, 0.5, 1)), []
    tracemalloc.start()
    for n in range(240):
        counts.update(frame(n, n / 2, *((480 + 10 * (n % 6), 100 * lane + n // 6 % 2 * 500) for lane in range(5))))
        if n % 120 == 119:
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert counts.by_class()[0]["total"] == 200 and sizes[1] < sizes[0] + 10_000
