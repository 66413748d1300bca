"""Train one model for a fixed CPU time on one thread, then score its last checkpoint on val.

    python benchmarks/equal_cpu_time.py yolo-uod.yaml ../shared/data/aquarium/data.yaml --out runs/uod

Further `key=value` arguments go to training. The clock is the process's CPU time, so other load does not count.
"""

import argparse
import json
import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

os.environ["OMP_NUM_THREADS"] = "1"

import cv2
from ultralytics import YOLO
from ultralytics.cfg import parse_key_value_pair
from ultralytics.engine import trainer
from ultralytics.utils import torch_utils


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("options", nargs="*", type=parse_key_value_pair)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()

    out = args.out.resolve()
    data = shutil.copytree(args.data.parent, out / "data") / args.data.name  # stock training writes beside its data
    cv2.setNumThreads(0)
    torch_utils.NUM_THREADS = 1
    trainer.time = SimpleNamespace(time=time.process_time)

    common = {"data": str(data), "imgsz": 416, "device": "cpu", "plots": False, "project": str(out)}
    model = YOLO(args.model)
    model.train(**{**common, "time": args.minutes / 60, "val": False, "cache": "ram", **dict(args.options)})
    run = model.trainer
    result = {"model": args.model, "options": dict(args.options), "epochs": run.epoch + 1}
    result["cpu_minutes"] = round((time.process_time() - run.train_time_start) / 60, 1)
    scores = YOLO(run.last).val(**common).box
    result.update(map50=round(scores.map50, 4), map50_95=round(scores.map, 4))
    (out / "result.json").write_text(json.dumps(result))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
