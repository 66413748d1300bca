"""How well leaks are found and avoided on real data.

python benchmarks/data_leakage.py ../shared/data
"""

from __future__ import annotations

import csv
import random
import sys
from pathlib import Path

import numpy as np

from uod_plugin.data.clips import origins_of
from uod_plugin.data.frame_record import Origin
from uod_plugin.data.inspection import inspect_all
from uod_plugin.data.leakage import Evidence, name_leak
from uod_plugin.data.similarity import Neighbours
from uod_plugin.data.split import split_groups


def brackish(index: Path) -> None:
    with index.open(newline="") as file:
        rows = list(csv.DictReader(file))
    frames = origins_of([Path(f"{row['frame']}.png") for row in rows])
    leak = name_leak(*([f for f, row in zip(frames, rows) if row["split"] == split] for split in ("train", "test")))
    print(f"Brackish: {len(leak.clips)} shared clips; {len(leak.neighbours)} test frames have a neighbour in train")

    classes = [[index for index, count in enumerate(list(row.values())[2:]) if count != "0"] for row in rows]
    shares, complete, worst = (0.8, 0.1, 0.1), 0, 0.0
    for seed in range(100):
        parts = split_groups([frame.clip for frame in frames], classes, shares, seed)
        complete += len({(part, index) for part, found in zip(parts, classes) for index in found}) == 18
        worst = max(worst, np.abs(np.bincount(parts) / len(parts) - shares).max())
    print(f"By clip: {complete} of 100 seeds have every class in every split; shares within {100 * worst:.2f} points")


def deepfish(folder: Path) -> None:
    """Hold out a fifth of the frames, the clips or the sites, and compare the two sides by their pixels alone."""
    images = sorted(folder.glob("images/*/*.jpg"))
    near = Neighbours([info.fingerprint for info in inspect_all(images)])
    unnamed = Evidence([Path("x")] * len(images), [Origin(f"x{at:_}") for at in range(len(images))], near)
    print("\n| DeepFish split | held out | near-duplicates | same background only |\n|---|---|---|---|")
    for by, length in (("frame", None), ("clip", -len("_f000000.jpg")), ("site", 4)):
        groups = sorted({image.name[:length] for image in images})
        chosen = set(random.Random(0).sample(groups, len(groups) // 5))
        held = np.array([image.name[:length] in chosen for image in images])
        leaks = {match.held_out for match in unnamed.near_duplicates(held, ~held)}
        same_view = set(np.flatnonzero(held & np.isin(near.views, near.views[~held])).tolist()) - leaks
        print(f"| by {by} | {held.sum():,} | {len(leaks) / held.sum():.0%} | {len(same_view) / held.sum():.0%} |")


if __name__ == "__main__":
    brackish(Path(sys.argv[1], "brackish-index.csv"))
    deepfish(Path(sys.argv[1], "deepfish"))
