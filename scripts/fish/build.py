"""Rebuild `uod-fish.pt` and `uod-fish-large.pt` from the public data.

    python scripts/fish/build.py ../shared/data --out runs/fish

Each stage goes on where it stopped. The results of `outlines` and `label` are kept in `labels/`, so by default those
two do not run. To start from nothing, install `transformers` and give `--stages outlines teacher label student wide
ship large ship-large`. The stage `peer` trains stock YOLO26n on the student's sets, and `trial` is a short run of the
student without the teacher. Further `key=value` arguments go to training.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from growing import write_grown
from outlines import write_outlines
from shipping import ship
from teaching import write_teacher_boxes
from training_sets import write_mix, write_sets
from ultralytics import YOLO
from ultralytics.cfg import parse_key_value_pair
from ultralytics.utils import YAML

HERE = Path(__file__).parent
# Each set's weight, and the weight of what its labels leave out. The teacher fills most of those gaps.
LABELLED = {
    "deepfish": (1.5, 1),
    "kelp": (2, 0.7),
    "fish-photos": (1.3, 0.3),
    "schools": (1.8, 0.1),
    "aquarium": (2, 0.5),
    "gear": (0.7, 1),
}
TAUGHT = {
    "deepfish": (6.5, 1),
    "kelp": (1.1, 0.8),
    "fish-photos": (0.8, 0.7),
    "schools": (1.2, 0.4),
    "aquarium": (1.3, 1),
    "ozfish": (2.8, 0.9),
    "gear": (0.5, 1),
}
MORE_NEGATIVES = {**TAUGHT, "gear": (0.7, 1), "no-fish": (1.2, 1)}  # ripples, rocks and other animals
# These parts of ConvNeXt take half of a step on a CPU, and have little to learn.
FROZEN = [f"0.network.{part}" for part in ("stem_0", "stem_1", "stages_0")] + [
    f"0.network.stages_{stage}.blocks.{block}.conv_dw"
    for stage, depth in ((1, 3), (2, 9), (3, 3))
    for block in range(depth)
]
SHORT = {"epochs": 3, "lrf": 0.1, "averaging": 0.2}
TEACHER = {"motion": False, "crop": 0.5, "lr0": 0.0015, "backbone_lr": 0.07, "warmup_epochs": 0.15, "copy_paste": 0.4}
TRIAL = {"backbone_lr": 0.3, "warmup_epochs": 0.25, "copy_paste": 0.5, "water": 0.6}
# Trained on 640 px alone, the student boxes stretches of seabed in a wider frame.
WIDE = {"crop": 1.0, "epochs": 36, "lr0": 0.001, "warmup_epochs": 0.3}
LARGE = {**WIDE, "epochs": 24, "lr0": 0.0015, "backbone_lr": 0.7}
PEER = {"motion": False, "amp": "bf16", "optimizer": "AdamW", "lr0": 0.002, "momentum": 0.9, "weight_decay": 0.05}
RUNS: dict[str, tuple[Any, dict[str, Any]]] = {
    "teacher": (HERE / "teacher.yaml", {**SHORT, **TEACHER, "freeze": FROZEN}),
    "trial": ("yolo-uod2.yaml", {**SHORT, **TRIAL}),
    "student": ("yolo-uod2.yaml", {}),
    "wide": (Path("student/weights/last.pt"), WIDE),
    "large": (Path("grown.pt"), LARGE),
    "peer": ("yolo26n.yaml", {**PEER, "backbone_lr": 1, "warmup_bias_lr": 0.0, "cos_lr": True, "time": 2}),
}
# The run that each of these stages packages, the file's name, its network, and the threshold of docs/uod-fish.md.
SHIPPED = {
    "ship": ("wide", "uod-fish.pt", "yolo-uod2.yaml", 0.3),
    "ship-large": ("large", "uod-fish-large.pt", "yolo-uod2-large.yaml", 0.25),
}
STAGES = ["teacher", "student", "wide", "ship", "large", "ship-large"]


def train(stage: str, data: Path, out: Path, given: dict[str, Any]) -> None:
    model, changes = RUNS[stage]
    with_teacher, sets = stage not in ("teacher", "trial"), out / f"{stage}-sets"
    last = out / given.get("name", stage) / "weights" / "last.pt"
    if last.exists():
        if YOLO(last).ckpt.get("optimizer"):  # a finished run has none
            YOLO(last).train(resume=True)
        return
    if stage == "large":
        write_grown(out / "teacher" / "weights" / "last.pt", out / model)
    write_sets(data, sets, with_teacher=with_teacher, corrected=stage == "large")
    sources = MORE_NEGATIVES if stage == "large" else TAUGHT if with_teacher else LABELLED
    write_mix(data, sets, sources, can_ignore=stage != "peer")
    places = {"data": str(sets / "data.yaml"), "mix": sets / "mix.yaml", "project": str(out), "name": stage}
    YOLO(out / model if isinstance(model, Path) else model).train(
        **{**YAML.load(HERE / "recipe.yaml"), **changes, **places, "exist_ok": True, **given}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("options", nargs="*", type=parse_key_value_pair)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--stages", nargs="+", choices=["outlines", "label", *RUNS, *SHIPPED], default=STAGES)
    args = parser.parse_args()

    data, out = args.data.resolve(), args.out.resolve()
    for stage in args.stages:
        if stage == "outlines":
            write_outlines(data)
        elif stage == "label":
            write_teacher_boxes(data, out / "teacher" / "weights" / "last.pt")
        elif stage in SHIPPED:
            run, *package = SHIPPED[stage]
            ship(data, out / run / "weights" / "last.pt", *package)
        else:
            train(stage, data, out, dict(args.options))


if __name__ == "__main__":
    main()
