"""Fish detectors on footage that they never trained on: the model card's table, at each model's default settings.

    python benchmarks/fish_footage.py ../shared/data --out runs/footage --models uod-fish-large.pt uod-fish.pt

With `--choose` it scores the parts on which settings may be chosen: OBSEA's train days, every other OzFish deployment
and DeepFish's val sites. Scores already in `--out` are reused. It fails if the first model misses a target.
A model with no stored threshold counts at `--conf`, and one with no rule for specks is also scored with ours.
"""

import argparse
import csv
import json
import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from uod_plugin.common.images import read_image
from uod_plugin.data.dataset import read_dataset
from uod_plugin.evaluate.detecting import detect_all
from uod_plugin.evaluate.evaluation import evaluate
from uod_plugin.evaluate.matching import match_all
from uod_plugin.evaluate.metrics import score
from uod_plugin.evaluate.truth import read_truth
from uod_plugin.infer import Detector, Tracker
from uod_plugin.models.loading import load_backend
from uod_plugin.survey.settings import CONF

SWEEP = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4)
USES = {"recording": {}, "live": {"look_ahead": 0}, "no background": {"motion": False}}


def ozfish_counts(data: Path, choose: bool) -> dict:
    """The labelled count of each frame, for half of the deployments."""
    with (data / "ozfish/counted/counts.csv").open() as file:
        counts = {data / "ozfish/counted" / row["image"]: int(row["fish"]) for row in csv.DictReader(file)}
    deployments = sorted({image.name[:7] for image in counts})[0 if choose else 1 :: 2]
    return {image: count for image, count in sorted(counts.items()) if image.name[:7] in deployments}


def counted(found):
    """The boxes that a survey counts in a video of one frame."""
    [tracked] = Tracker().run([found])
    return tracked[tracked.track_id > 0]


def count_figures(ours: list, labelled: list) -> tuple:
    """The median relative error, and the rank correlation."""
    return float(np.median(np.abs(np.divide(ours, labelled) - 1))), float(spearmanr(ours, labelled)[0])


def map50_with_speck_rule(backend, obsea: Path, split: str, imgsz) -> float:
    """For a model that lacks the rule which `LightDetect` has in its graph."""
    truth = read_truth(read_dataset(obsea / "data.yaml"), split, single_cls=True)
    speck = load_backend("uod-fish.pt").info.calibration[2]
    found, sizes, _ = detect_all(backend, truth, np.zeros(1, int), imgsz=imgsz)
    for rows, size in zip(found, sizes):
        scaled = np.multiply(size, max(backend.info.input_size(size[::-1], imgsz)) / max(size))
        rows[:, 4] *= ((rows[:, 2:4] - rows[:, :2]) * scaled / speck).prod(1).clip(max=1)
    found = [rows[np.argsort(-rows[:, 4])] for rows in found]
    return score(truth, match_all(truth.labels, found), resamples=0).row().metrics["map50"].value


def scores_of(model: str, data: Path, out: Path, choose: bool, imgsz, conf: float) -> dict:
    def map50(name: str, dataset: str, split: str, **options) -> dict:
        folder = out / name
        if not folder.exists():
            evaluate(
                [model], data / dataset / "data.yaml", folder, split=split, single_cls=True, imgsz=imgsz, **options
            )
        with (folder / "metrics.csv").open(encoding="utf-8-sig") as file:
            return {row["group"]: float(row["map50"]) for row in csv.DictReader(file) if row["class"] == "all"}

    backend, days = load_backend(model), "train" if choose else "val"
    scores = {"OBSEA, mAP50": map50("obsea", "obsea", days, motion=False)["all"]}
    has_rule = len(backend.info.calibration or ()) > 2
    scores["OBSEA, with the rule for specks"] = (
        scores["OBSEA, mAP50"] if has_rule else map50_with_speck_rule(backend, data / "obsea", days, imgsz)
    )
    counts, stored = ozfish_counts(data, choose), out / "ozfish.json"
    if not stored.exists():
        detector = Detector(backend, conf=min(SWEEP), imgsz=imgsz)
        stored.write_text(json.dumps([counted(detector.detect(read_image(image))).score.tolist() for image in counts]))
    frames = list(map(np.array, json.loads(stored.read_text())))
    thresholds = {"": backend.info.threshold(otherwise=conf), **{f" at {one}": one for one in SWEEP if choose}}
    for label, least in thresholds.items():
        error, correlation = count_figures([(frame >= least).sum() for frame in frames], list(counts.values()))
        scores.update({f"OzFish, median error{label}": error, f"OzFish, rank correlation{label}": correlation})
    for use, options in USES.items():
        use_run, options = (use, options) if backend.info.motion else ("no background", {})
        sites = map50(use_run, "deepfish", "val" if choose else "test", by=r"^(\d+)_", **options)
        scores.update({f"DeepFish, {use}, {site}": value for site, value in sites.items() if site != "all"})
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=["uod-fish-large.pt", "uod-fish.pt"])
    parser.add_argument("--imgsz", type=int)
    parser.add_argument("--conf", type=float, default=CONF)
    parser.add_argument("--choose", action="store_true")
    args = parser.parse_args()

    out = args.out / f"{'choose' if args.choose else 'report'}-{args.imgsz or 'default'}"
    columns = [
        scores_of(m, args.data, out / f"{n}-{Path(m).stem}", args.choose, args.imgsz, args.conf)
        for n, m in enumerate(args.models)
    ]
    print(f"| | {' | '.join(args.models)} |\n" + "|---" * (len(columns) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{scores[name]:.3f}' for scores in columns)} |")
    ours = columns[0]
    met = {
        "OBSEA": ours["OBSEA, mAP50"] >= 0.65,
        "OzFish's error": ours["OzFish, median error"] <= 0.3,
        "OzFish's correlation": ours["OzFish, rank correlation"] >= 0.8,
        "DeepFish on recordings": ours["DeepFish, recording, mean"] >= 0.75,
        "DeepFish live": ours["DeepFish, live, mean"] >= ours["DeepFish, no background, mean"] - 0.01,
    }
    if not (args.choose or all(met.values())):
        sys.exit(f"targets missed: {', '.join(name for name in met if not met[name])}")


if __name__ == "__main__":
    main()
