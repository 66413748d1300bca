"""Matching, AP and the bootstrap, on seeded random boxes."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from uod_plugin.evaluate.bootstrap import draw_clips
from uod_plugin.evaluate.gallery import worst_false_boxes, worst_misses
from uod_plugin.evaluate.matching import match_all
from uod_plugin.evaluate.metrics import score
from uod_plugin.evaluate.truth import Truth

BOX = (0.1, 0.1, 0.5, 0.5)


def truth_of(labels, clips, groups=()):
    return Truth(("fish", "crab"), [Path(f"{i}.jpg") for i in range(len(labels))], labels, clips, groups)


def crowded_scene(random):
    """Overlapping labels, each with up to three boxes of any quality, some of the wrong class."""
    corner = random.uniform(0, 0.2, (random.integers(6), 2))
    labels = np.column_stack([corner, corner + 0.4, random.integers(2, size=len(corner))])
    seen = np.repeat(labels, random.integers(4, size=len(labels)), axis=0)
    kinds = np.where(random.random(len(seen)) < 0.2, 1 - seen[:, 4], seen[:, 4])
    return labels, np.column_stack(
        [seen[:, :4] + random.normal(0, 0.03, (len(seen), 4)), random.random(len(seen)), kinds]
    )


def as_coco(scenes):
    def record(image, row):
        return {"image_id": image, "category_id": int(row[-1]), "bbox": [*row[:2], *(row[2:4] - row[:2])]}

    labels = [record(image, row) for image, (rows, _) in enumerate(scenes) for row in rows]
    truth = {
        "info": {},
        "images": [{"id": image} for image in range(len(scenes))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [{**label, "id": index, "area": 1, "iscrowd": 0} for index, label in enumerate(labels, 1)],
    }
    return truth, [{**record(image, row), "score": row[4]} for image, (_, rows) in enumerate(scenes) for row in rows]


@pytest.mark.parametrize("seed", range(6))
def test_ap_of_the_data_and_of_each_resample_is_that_of_pycocotools_on_repeated_clips(coco_ap, seed):
    random = np.random.default_rng(seed)
    scenes = [crowded_scene(random) for _ in range(18)]
    labels, boxes = zip(*scenes)
    truth = truth_of(labels, [str(image // 3) for image in range(18)])
    values = score(truth, match_all(labels, boxes), resamples=3, seed=seed).totals["all"].values
    for weights, ours in zip(draw_clips(6, 3, seed), values):
        drawn = [scene for image, scene in enumerate(scenes) for _ in range(weights[image // 3])]
        assert ours[:2] == pytest.approx(coco_ap(*as_coco(drawn)), abs=1e-9)


def found_with(scores, frames):
    """One fish a clip, found with the clip's score in each of its frames."""
    labels = [np.array([[*BOX, 0]])] * (len(scores) * frames)
    clips = np.repeat(np.arange(len(scores)), frames).astype(str).tolist()
    return truth_of(labels, clips, clips), match_all(labels, [np.array([[*BOX, s, 0]]) for s in scores.repeat(frames)])


@pytest.mark.parametrize("group", ["all", "mean"])
@pytest.mark.parametrize("frames", [1, 10])
def test_the_interval_is_scipys_over_clips_however_many_frames_repeat(group, frames):
    scores = np.random.default_rng(0).uniform(0.3, 1, 30)
    expected = stats.bootstrap([scores], np.mean, method="percentile", random_state=0).confidence_interval
    tda = score(*found_with(scores, frames), resamples=4000).row(group).metrics["tda"]
    assert tda == pytest.approx((scores.mean(), *expected), abs=0.004)


def test_a_steady_gain_is_clear_even_where_the_models_own_intervals_overlap():
    scores = np.random.default_rng(0).uniform(0.3, 0.9, 30)
    first, second = (score(*found_with(scores + gain, 1)) for gain in (0, 0.01))
    assert second.row().metrics["tda"].low < first.row().metrics["tda"].value
    assert second.minus(first)[0].metrics["tda"] == pytest.approx((0.01, 0.01, 0.01))


def test_the_gallery_shows_the_worst_first_and_lets_clips_take_turns():
    labels = [np.array([[*BOX, 0]] * count) for count in (1, 3, 4, 2)]
    truth = truth_of(labels, ["a", "b", "b", "c"])
    matches = match_all(labels, [np.array([[*BOX, wrong, 1]]) for wrong in (0.5, 0.9, 0.8, 0.1)])
    assert list(worst_misses(truth, matches, 0.25)) == [2, 3, 0, 1]
    assert list(worst_false_boxes(truth, matches, 0.25)) == [1, 0, 2]
