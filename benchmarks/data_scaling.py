"""CPU time and peak memory of `uod data import`, `check` and `split` as the number of frames grows.

    python benchmarks/data_scaling.py [FRAMES ...]

The frames are small, so that the figures show the commands' own work and not that of the JPEG decoder.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CLIP_LENGTH = 150
MOST_GROWTH = 1.5  # of the cost of one frame, from the smallest size to the largest


def write_source(folder: Path, frames: int) -> None:
    """COCO labels with two boxes a frame, in clips that a random split has spread over three folders."""
    import cv2
    import numpy as np

    rng = np.random.default_rng(0)
    categories = [{"id": index, "name": f"species {index}"} for index in range(6)]
    documents = {
        split: {"images": [], "annotations": [], "categories": categories} for split in ("train", "val", "test")
    }
    for split in documents:
        (folder / split).mkdir(parents=True)
    for index, split in enumerate(rng.choice(list(documents), frames, p=(0.8, 0.1, 0.1))):
        clip, number = divmod(index, CLIP_LENGTH)
        if number == 0:
            seabed = cv2.resize(rng.integers(40, 200, (9, 16, 3), dtype=np.uint8), (96, 54))
        name, x = f"dive{clip}-{number:04d}.jpg", number // 2
        cv2.imwrite(str(folder / split / name), cv2.circle(seabed.copy(), (x + 5, 25), 4, (255, 255, 255), -1))
        documents[split]["images"].append({"id": index, "file_name": name, "width": 96, "height": 54})
        for y, category in ((20, 0), (35, clip % 6)):
            documents[split]["annotations"].append({"image_id": index, "category_id": category, "bbox": [x, y, 10, 10]})
    for split, document in documents.items():
        (folder / split / "labels.json").write_text(json.dumps(document))


def measure(*arguments: object) -> tuple[float, float]:
    """The CPU seconds and peak MiB of one command."""
    command = [str(Path(sys.executable).with_name("uod")), "data", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run(frames: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        # A child inherits its parent's peak memory, so the parent must stay small.
        writer = multiprocessing.Process(target=write_source, args=(root / "source", frames))
        writer.start()
        writer.join()
        return {
            "import": measure("import", root / "source", "--out", root / "set"),
            "check": measure("check", root / "set/data.yaml", "--out", root / "plots"),
            "split": measure("split", root / "set/data.yaml", "--out", root / "split"),
        }


def main() -> None:
    sizes = sorted(map(int, sys.argv[1:])) or [15_000, 150_000]
    results = {frames: run(frames) for frames in sizes}
    print("| command | frames | CPU s | peak MiB | × time | × memory |\n|---|---|---|---|---|---|")
    growth = 0.0
    for command, (first_s, first_mib) in results[sizes[0]].items():
        for frames in sizes:
            cpu_s, mib = results[frames][command]
            print(
                f"| {command} | {frames:,} | {cpu_s:.1f} | {mib:.0f} | {cpu_s / first_s:.1f} | {mib / first_mib:.1f} |"
            )
            growth = max(growth, max(cpu_s / first_s, mib / first_mib) * sizes[0] / frames)
    if growth > MOST_GROWTH:
        sys.exit(f"the cost of a frame grew {growth:.1f} times")


if __name__ == "__main__":
    main()
