"""What the packaged starting weights give YOLO-UOD, against a random start, with everything else the same.

    python benchmarks/starting_weights.py ../shared/data/aquarium/data.yaml --out runs/start-aquarium

Further `key=value` arguments go to training. Runs in `--out` are resumed or reused. It fails if a target is missed.
"""

import argparse
import csv
import sys
from pathlib import Path

from ultralytics import YOLO
from ultralytics.cfg import parse_key_value_pair

from uod_plugin.train.starting import is_finished

STARTS = {"random": False, "packaged": True}


def map50_by_epoch(run: Path, **options) -> list:
    last = run / "weights" / "last.pt"
    if not last.exists():
        YOLO("yolo-uod.yaml").train(project=str(run.parent), name=run.name, exist_ok=True, **options)
    elif not is_finished(YOLO(last).ckpt):
        YOLO(last).train(resume=True)
    with (run / "results.csv").open() as file:
        return [float(row["metrics/mAP50(B)"]) for row in csv.DictReader(file)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("options", nargs="*", type=parse_key_value_pair)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", choices=STARTS, help="train one of the two, and print nothing")
    args = parser.parse_args()

    options = {"data": args.data, "epochs": 20, "cache": "ram", "plots": False, **dict(args.options)}
    curves = [
        map50_by_epoch(args.out.resolve() / name, pretrained=pretrained, **options)
        for name, pretrained in STARTS.items()
        if args.only in (None, name)
    ]
    if args.only:
        return
    random, packaged = curves
    level = next((epoch for epoch, score in enumerate(packaged, 1) if score >= random[-1]), None)
    print(f"val mAP50 after {len(random)} epochs: {random[-1]:.3f} from random weights, {packaged[-1]:.3f} packaged")
    print(f"the packaged start reaches {random[-1]:.3f} in epoch {level}")
    if packaged[-1] < random[-1] + 0.1 or level > len(random) / 3:
        sys.exit("target missed: 10 points more, and level in a third of the epochs")


if __name__ == "__main__":
    main()
