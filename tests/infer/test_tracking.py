"""Tracks and their classes, in drawn scenes whose answers are known."""

import numpy as np
import pytest

from uod_plugin.infer import ClassVote, Detections, Tracker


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


def test_no_track_crosses_the_pause_between_two_bursts():
    assert tracks([frame(n, time_s, (0, 0)) for n, time_s in enumerate((0, 1, 300, 301))]) == [[1], [1], [2], [2]]
