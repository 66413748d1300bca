"""mAP50 at each of DeepFish's sites that no model has seen: `uod-fish.pt` in its three uses, and any peers.

    python benchmarks/new_sites.py ../shared/data/deepfish/data.yaml --out runs/sites --peers runs/yolo26n.pt

Peers are scored at Ultralytics' `iou` and at ours. Rows already in `--out` are read, not scored again. On test, it
fails unless the mean over sites is 0.65 on recordings, 0.55 live, and 0.35 above the first peer.
"""

import argparse
import csv
import sys
from pathlib import Path

from uod_plugin.evaluate.evaluation import evaluate

USES = {"recording": {}, "live": {"look_ahead": 0}, "no background": {"motion": False}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--peers", type=Path, nargs="*", default=[])
    args = parser.parse_args()

    rows = {name: ("uod-fish.pt", options) for name, options in USES.items()}
    rows.update({f"{peer.stem} iou={iou}": (peer, {"iou": iou}) for peer in args.peers for iou in (0.7, 0.45)})
    means = []
    for name, (model, options) in rows.items():
        out = args.out / args.split / name
        if not out.exists():
            evaluate([model], args.data, out, split=args.split, by=r"^(\d+)_", **options)
        with (out / "metrics.csv").open(encoding="utf-8-sig") as file:
            scores = {row["group"]: float(row["map50"]) for row in csv.DictReader(file) if row["class"] == "all"}
        if not means:
            print(f"| | {' | '.join(scores)} |\n" + "|---" * (len(scores) + 1) + "|")
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in scores.values())} |", flush=True)
        means.append(scores["mean"])
    if args.split == "test" and (means[0] < max(0.65, 0.35 + max(means[3:5], default=0)) or means[1] < 0.55):
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
