"""Identity switches and IDF1 of our live tracker and of ByteTrack, from the same boxes, on DeepFish's clips.

    python benchmarks/track_identity.py ../shared/data/deepfish --split val    # to choose settings
    python benchmarks/track_identity.py ../shared/data/deepfish --split test

DeepFish has boxes and no tracks, so the reference tracks are model-labelled: its boxes are linked by overlap at the
full rate, by code that shares nothing with either tracker. A clip is cut wherever its frame numbers jump. The lower
rate takes every fifth frame, once from each of the five starts. ByteTrack runs with the settings that the plugin
gives it for our weights. On test it fails unless, from the model's boxes, we make at most half of ByteTrack's switches
at 5 frames a second and no more at the full rate, with no lower IDF1.
"""

import argparse
import pickle
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from ultralytics.engine.results import Boxes
from ultralytics.trackers import BYTETracker
from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace
from ultralytics.utils.metrics import box_iou

from uod_plugin.common.images import read_image
from uod_plugin.infer import Detections, Detector, TimedImage, Tracker
from uod_plugin.models.loading import load_backend

FPS, SHAPE = 25, (200, 360)
LONGEST_JUMP = 5  # frames
LINK_IOU, LINK_FRAMES = 0.2, 12  # of the reference: a fish's label may be missing for half a second
MATCH_IOU = 0.5


def clips(dataset: Path, split: str) -> list:
    """Each run of frames that has fish, as a dict of images by frame number."""
    runs, last = [], ("", 0)
    for image in sorted((dataset / "images" / split).glob("*.jpg")):
        clip, _, number = image.stem.rpartition("_f")
        if clip != last[0] or int(number) - last[1] > LONGEST_JUMP:
            runs.append({})
        runs[-1][int(number)], last = image, (clip, int(number))
    return [run for run in runs if len(run) >= 10 and any(len(labels(image)) for image in run.values())]


def labels(image: Path) -> np.ndarray:
    file = image.parents[2] / "labels" / image.parent.name / f"{image.stem}.txt"
    rows = np.float32(file.read_text().split() if file.exists() else []).reshape(-1, 5)[:, 1:] * np.tile(SHAPE[::-1], 2)
    return np.float32(np.hstack((rows[:, :2] - rows[:, 2:] / 2, rows[:, :2] + rows[:, 2:] / 2)))


def overlap(one, other) -> np.ndarray:
    return box_iou(*(torch.from_numpy(np.float32(boxes).reshape(-1, 4)) for boxes in (one, other))).numpy()


def pairs(gain: np.ndarray) -> list:
    return [pair for pair in zip(*linear_sum_assignment(gain, maximize=True)) if gain[pair] > 0]


def reference(clip: dict) -> list:
    """Each frame's labelled boxes, and their tracks."""
    ends, frames = {}, []
    for number, image in clip.items():
        boxes = labels(image)
        open_ids = [track for track, (seen, _) in ends.items() if number - seen <= LINK_FRAMES]
        iou = overlap(boxes, [ends[track][1] for track in open_ids])
        ages = np.array([number - ends[track][0] for track in open_ids])
        linked = {row: open_ids[column] for row, column in pairs((iou >= LINK_IOU) * iou / ages)}
        ids = []
        for row, box in enumerate(boxes):
            ids.append(linked.get(row, len(ends) + 1))
            ends[ids[-1]] = number, box
        frames.append((boxes, ids))
    return frames


def ours(video: list, conf: float) -> list:
    tracked = map(Tracker(conf).update, video)
    return [(found.xyxy[found.track_id > 0], found.track_id[found.track_id > 0].tolist()) for found in tracked]


def bytetrack(video: list, conf: float) -> list:
    """Scored on the boxes that it was given, as ours is, and not on its filtered ones."""
    settings = YAML.load(ROOT / "cfg" / "trackers" / "bytetrack.yaml")
    settings.update(track_high_thresh=conf, new_track_thresh=conf, fuse_score=False)
    tracker = BYTETracker(IterableSimpleNamespace(**settings))
    tracks = [tracker.update(Boxes(found.rows, found.shape)).reshape(-1, 8) for found in video]
    return [(found.xyxy[rows[:, 7].astype(int)], rows[:, 4].tolist()) for found, rows in zip(video, tracks)]


def tally(truth: list, tracks: list) -> np.ndarray:
    """Switches (Bernardin and Stiefelhagen, 2008), the two terms of IDF1 (Ristani et al., 2016), and tracks."""
    last, together, switches, boxes = {}, Counter(), 0, 0
    for (true_boxes, animals), (found, ids) in zip(truth, tracks):
        iou = overlap(true_boxes, found)
        near, boxes = iou >= MATCH_IOU, boxes + len(animals) + len(ids)
        together.update((animals[row], ids[column]) for row, column in zip(*np.nonzero(near)))
        kept = np.array([last.get(animal) == track for animal in animals for track in ids]).reshape(iou.shape)
        for row, column in pairs(near * (iou + 1000 * kept)):
            switches += last.get(animals[row], ids[column]) != ids[column]
            last[animals[row]] = ids[column]
    shared = np.zeros(np.max([(0, 0), *together], 0).astype(int) + 1)
    for (animal, track), frames in together.items():
        shared[animal, int(track)] = frames
    made = len({track for _, ids in tracks for track in ids})
    return np.array([switches, 2 * sum(shared[pair] for pair in pairs(shared)), boxes, made])


def figures(tracker, videos: list, truths: list, conf: float, stride: int) -> tuple:
    """Switches, IDF1, and tracks in one pass."""
    parts = [(truth[at::stride], video[at::stride]) for video, truth in zip(videos, truths) for at in range(stride)]
    switches, agreeing, boxes, made = sum(tally(truth, tracker(video, conf)) for truth, video in parts)
    return int(switches), agreeing / boxes, made / stride


def detected(runs: list, model: str) -> tuple:
    """The model's threshold, and its boxes as they would come live."""
    detector = Detector(load_backend(model), look_ahead=0)
    videos = ((TimedImage(read_image(image), n, n / FPS) for n, image in run.items()) for run in runs)
    return detector.nms.conf, [list(detector.run(video)) for video in videos]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default="uod-fish.pt")
    parser.add_argument("--boxes", type=Path, help="a file in which to keep the model's boxes for the next run")
    args = parser.parse_args()

    runs = clips(args.dataset, args.split)
    truths = list(map(reference, runs))
    is_stored = args.boxes and args.boxes.exists()
    conf, videos = pickle.loads(args.boxes.read_bytes()) if is_stored else detected(runs, args.model)
    if args.boxes and not is_stored:
        args.boxes.write_bytes(pickle.dumps((conf, videos)))
    perfect = [
        [Detections([(*box, 0.9, 0) for box in boxes], SHAPE, n, n / FPS) for n, (boxes, _) in zip(run, truth)]
        for run, truth in zip(runs, truths)
    ]
    animals = sum(len({animal for _, ids in truth for animal in ids}) for truth in truths)
    print(f"{len(runs)} clips, {sum(map(len, runs))} frames, {animals} reference tracks\n")
    print(
        "| boxes | frames a second | switches: ours | ByteTrack | IDF1: ours | ByteTrack | tracks: ours | ByteTrack |"
    )
    print("|---" * 8 + "|")
    missed = False
    for name, given in (("the model's", videos), ("the labels", perfect)):
        for stride, share in ((5, 0.5), (1, 1)):
            a, b = (figures(tracker, given, truths, conf, stride) for tracker in (ours, bytetrack))
            print(f"| {name} | {FPS // stride} | {a[0]} | {b[0]} | {a[1]:.3f} | {b[1]:.3f} | {a[2]:.0f} | {b[2]:.0f} |")
            missed |= given is videos and (a[0] > share * b[0] or a[1] < b[1])
    if missed and args.split == "test":
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
