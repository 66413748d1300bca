"""What `uod learn` gains at a new site from a few labelled frames, and what it costs at others.

    python benchmarks/learn_site.py ../shared/data --out runs/learn

It draws the frames at random from OBSEA's train days, and scores on its val days with all species as one class, and on
DeepFish's test sites. `--species` keeps the species in the labels. It fails if a target is missed.
"""

import argparse
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from uod_plugin.evaluate.evaluation import evaluate
from uod_plugin.learn import STEPS
from uod_plugin.survey.settings import MODEL


def drawn_dataset(obsea: Path, frames: int, seed: int, folder: Path) -> Path:
    """It has no val split, so `uod learn` holds out some of the frames, and sees nothing of OBSEA's val days."""
    images = sorted((obsea / "images/train").iterdir())
    for kind in ("images", "labels"):
        (folder / kind / "train").mkdir(parents=True)
    for index in np.random.default_rng(seed).permutation(len(images))[:frames]:
        shutil.copy(images[index], folder / "images/train")
        shutil.copy(obsea / "labels/train" / f"{images[index].stem}.txt", folder / "labels/train")
    lines = (obsea / "data.yaml").read_text().splitlines(keepends=True)
    (folder / "data.yaml").write_text("".join(line for line in lines if not line.startswith("val:")))
    return folder / "data.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=1, help="of the draw; settings were chosen with 0")
    parser.add_argument("--species", action="store_true")
    args = parser.parse_args()

    yaml, tuned = drawn_dataset(args.data / "obsea", args.frames, args.seed, args.out / "frames"), args.out / "site.pt"
    options = ["--model", args.model, "--steps", str(args.steps), *([] if args.species else ["--single-cls"])]
    subprocess.run([Path(sys.executable).with_name("uod"), "learn", yaml, "--out", tuned, *options], check=True)
    minutes = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) / 60

    def map50(dataset: str, group: str, **options) -> list:
        data, out = args.data / dataset / "data.yaml", args.out / dataset
        scores = evaluate([args.model, tuned], data, out, single_cls=True, resamples=0, **options).scores
        return [one.row(group).metrics["map50"].value for one in scores.values()]

    site, others = map50("obsea", "all"), map50("deepfish", "mean", split="test", by=r"^(\d+)_")
    removed, cost = (site[1] - site[0]) / (1 - site[0]), others[0] - others[1]
    print("| mAP50 | before | after |\n|---|---|---|")
    print(f"| OBSEA val | {site[0]:.3f} | {site[1]:.3f} |\n| DeepFish test | {others[0]:.3f} | {others[1]:.3f} |")
    print(f"It removed {removed:.0%} of what mAP50 lacked, in {minutes:.1f} CPU minutes.")
    met = {"the gain": removed >= 0.3, "the time": minutes <= 10, "DeepFish": cost <= 0.05}
    if not all(met.values()):
        sys.exit(f"targets missed: {', '.join(name for name in met if not met[name])}")


if __name__ == "__main__":
    main()
