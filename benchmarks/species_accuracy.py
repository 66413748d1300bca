"""How many fish get the right species from a few examples, and how long it takes.

    python benchmarks/species_accuracy.py ../shared/data

Examples come from each dataset's train split, and its val split is named. Few examples are drawn at random, twenty
times. It fails if OBSEA misses a target.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from uod_plugin.common.images import read_image
from uod_plugin.data.dataset import read_dataset
from uod_plugin.evaluate.truth import read_truth
from uod_plugin.species.features import Embedder
from uod_plugin.species.ridge import RidgeClassifier

VAGUE = ("unknown", "Diplodus ssp")
TARGETS = {10: 0.75, None: 0.88}
MOST_IMAGES = {"obsea": None, "aquarium": 60}  # of each split


def crops_of(yaml: Path, split: str, most, margin: float) -> tuple:
    truth, crops, names = read_truth(read_dataset(yaml), split), [], []
    for index in np.random.default_rng(0).permutation(len(truth.images))[:most]:
        image = read_image(truth.images[index])
        for *box, class_id in truth.labels[index]:
            box = np.array(box) * np.tile(image.shape[1::-1], 2)
            x1, y1, x2, y2 = (box + margin * np.outer((-1, 1), box[2:] - box[:2]).ravel()).clip(0).round().astype(int)
            if truth.classes[int(class_id)] not in VAGUE and image[y1:y2, x1:x2].size:
                crops.append(image[y1:y2, x1:x2].copy())
                names.append(truth.classes[int(class_id)])
    return crops, np.array(names)


def accuracies(known: np.ndarray, names: np.ndarray, asked: np.ndarray, wanted: np.ndarray, most) -> np.ndarray:
    """For each draw, the share of all animals, and the mean of each species' share."""
    rng, draws = np.random.default_rng(0), []
    for _ in range(20 if most else 1):
        chosen = np.concatenate([rng.permutation(np.flatnonzero(names == name))[:most] for name in np.unique(names)])
        right = wanted == [name for name, _ in RidgeClassifier(known[chosen], names[chosen].tolist()).predict(asked)]
        draws.append((right.mean(), np.mean([right[wanted == name].mean() for name in np.unique(wanted)])))
    return np.array(draws)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, help="of each split at most, for a quick check")
    parser.add_argument("--margin", type=float, default=0, help="added to each side of a box, as a share of its size")
    args = parser.parse_args()

    missed, embedders = [], (Embedder.pretrained(), Embedder.packaged())
    print("| data | backbone | examples of a species | named right | lowest draw | mean over species |")
    print("|---" * 6 + "|")
    for dataset, most in MOST_IMAGES.items():
        yaml = args.data / dataset / "data.yaml"
        (known, names), (asked, wanted) = (
            crops_of(yaml, s, args.images or most, args.margin) for s in ("train", "val")
        )
        for embedder in embedders:
            start = time.process_time()
            features = embedder(known), embedder(asked)
            embedded = time.process_time()
            RidgeClassifier(features[0], names.tolist())
            crop_ms, fit_ms = (
                (embedded - start) / (len(known) + len(asked)) * 1e3,
                (time.process_time() - embedded) * 1e3,
            )
            for count in (1, 3, 10, None):
                draws = accuracies(features[0], names, features[1], wanted, count)
                cells = " | ".join(
                    f"{share:.1%}" for share in (draws[:, 0].mean(), draws[:, 0].min(), draws[:, 1].mean())
                )
                print(f"| {dataset} | {embedder.name} | {count or 'all'} | {cells} |")
                if dataset == "obsea" and embedder is embedders[0] and draws[:, 0].mean() < TARGETS.get(count, 0):
                    missed.append(f"{count or 'all'} examples")
            times = f"{crop_ms:.1f} CPU ms a crop, and {fit_ms:.0f} to fit {len(known):,} examples"
            print(f"{dataset}, {embedder.name}: {len(asked):,} animals named; {times}", file=sys.stderr)
    if missed and not args.images:
        sys.exit(f"targets missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
