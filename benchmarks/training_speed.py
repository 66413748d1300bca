"""Time YOLO-UOD's training steps at 416 px on the CPU: plain FP32, our default, and our default with restoration.

    python benchmarks/training_speed.py ../shared/data/aquarium/data.yaml

"Plain" is the same network under Ultralytics' own trainer, with AdamW and the same threads. A step includes loading its
images, none of which is cached yet. The variants take turns, each in a new process. Run nothing beside it.
To hide a CPU's bfloat16 and AVX-512, set ONEDNN_MAX_CPU_ISA=AVX2 and ATEN_CPU_CAPABILITY=avx2.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

VARIANTS = {
    "plain": {"optimizer": "AdamW"},
    "adamw": {"optimizer": "AdamW"},
    "ours": {},
    "wiener": {"restore": "wiener"},
}


def step_times(variant: str, data: Path, steps: int) -> list:
    os.environ.update(OMP_NUM_THREADS=str(min(os.cpu_count(), 8)), YOLO_VERBOSE="False")
    import torch
    from ultralytics import YOLO
    from ultralytics.models.yolo.detect import DetectionTrainer

    ends = []

    def start(_trainer: object) -> None:
        torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))

    arguments = {"data": str(data), "imgsz": 416, "epochs": 1, "nbs": 16, "device": "cpu"}
    arguments.update(fraction=[16 * (steps + 2), 2], close_mosaic=0, plots=False, project=str(data.parent / "runs"))
    arguments.update(VARIANTS[variant])
    runner = YOLO("yolo-uod.yaml")
    if variant == "plain":
        runner, arguments = DetectionTrainer(overrides={"model": "yolo-uod.yaml", **arguments}), {}
    runner.add_callback("on_train_start", start)
    runner.add_callback("on_train_batch_end", lambda _trainer: ends.append(time.perf_counter()))
    runner.train(**arguments)
    return [end - before for before, end in zip(ends[1:], ends[2:])]  # the first two steps warm up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=5)
    args = parser.parse_args()

    times = {variant: [] for variant in VARIANTS}
    with tempfile.TemporaryDirectory() as folder:
        data = shutil.copytree(args.data.parent, Path(folder, "data")) / args.data.name  # stock writes beside its data
        for variant in list(VARIANTS) * args.rounds:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                times[variant] += process.submit(step_times, variant, data, args.steps).result()
    plain, adamw, ours, wiener = map(statistics.median, times.values())
    print(f"seconds a step: plain {plain:.3f}, ours with AdamW {adamw:.3f}, ours {ours:.3f}, with wiener {wiener:.3f}")
    print(f"ours is {plain / ours:.2f}x plain; restoration adds {wiener / ours - 1:.1%}")


if __name__ == "__main__":
    main()
