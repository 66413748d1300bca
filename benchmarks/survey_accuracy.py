"""MaxN against the labels, with the clips of a DeepFish split turned into videos.

    python benchmarks/survey_accuracy.py ../shared/data/deepfish --split val --sweep
    python benchmarks/survey_accuracy.py ../shared/data/deepfish --split test

Choose the threshold on val. `--sweep` counts the stored boxes again, without running the model. On test, it fails
unless MaxN is within one fish on 80% of clips, errs under half as much as zero would, and is zero on 80% of empty ones.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from uod_plugin.survey.counts import count, model_animals
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.settings import MODEL, Settings
from uod_plugin.survey.surveying import survey
from uod_plugin.video import VideoWriter

FPS = 25


def film(dataset: Path, split: str, folder: Path) -> dict:
    """Write a video of each clip, and return the most boxes that any of its frames is labelled with."""
    clips = defaultdict(list)
    for image in sorted((dataset / "images" / split).glob("*.jpg")):
        clips[image.stem.rpartition("_f")[0]].append(image)
    truth = {}
    for clip, images in clips.items():
        labels = [dataset / "labels" / split / f"{image.stem}.txt" for image in images]
        truth[clip] = max(len(file.read_text().split()) // 5 if file.exists() else 0 for file in labels)
        with VideoWriter(folder / f"{clip}.mp4", FPS) as writer:
            for number, image in enumerate(images):
                writer.write(cv2.imread(str(image)), number / FPS)
    return truth


def figures(truth: dict, found: dict) -> tuple:
    """The share within one fish, the mean error as a share of always answering zero, and the empty clips at zero."""
    labelled, counted = np.array([(truth[clip], found[clip]) for clip in truth]).T
    errors = np.abs(counted - labelled)
    return (errors <= 1).mean(), errors.mean() / labelled.mean(), (counted[labelled == 0] == 0).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--conf", type=float)
    parser.add_argument("--fps", type=float)
    parser.add_argument("--sweep", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the videos and the survey")
    args = parser.parse_args()
    if args.sweep and args.split == "test":
        parser.error("thresholds are not chosen on test")

    with tempfile.TemporaryDirectory() as scratch:
        videos, out = (Path(args.keep or scratch, name) for name in ("videos", "results"))
        truth = film(args.dataset, args.split, videos)
        survey([videos], out, args.model, Settings(args.fps, args.conf))
        stored = Survey.load(out)
        scans = list(stored.scans())

    def maxn(scans: list) -> dict:
        """Of all classes together."""
        counts = (count(scan, model_animals(scan, stored.species)) for scan in scans)
        return {one.scan.recording: int(sum(tally.series for tally in one.tallies).max()) for one in counts}

    found = maxn(scans)
    print("| clip | labels | MaxN |\n|---|---|---|")
    print("\n".join(f"| {clip} | {truth[clip]} | {found[clip]} |" for clip in truth))
    results = {stored.settings.conf: found}
    for conf in np.arange(10, 85, 5) / 100 if args.sweep else ():
        results[conf] = maxn([scan.recounted(conf) for scan in scans])
    print("\n| --conf | within one fish | mean error, of answering zero | empty clips at zero |\n|---|---|---|---|")
    for conf in sorted(results):
        print("| {:g} | {:.0%} | {:.0%} | {:.0%} |".format(conf, *figures(truth, results[conf])))
    within, error, empty = figures(truth, found)
    if args.split == "test" and (within < 0.8 or error >= 0.5 or empty < 0.8):
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
