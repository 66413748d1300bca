"""How well leaks are found and avoided on real data.

python benchmarks/data_leakage.py ../shared/data
"""

from __future__ import annotations

import csv
import random
import sys
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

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
    fingerprints = [info.fingerprint for info in inspect_all(images)]
    near = Neighbours(fingerprints)
    unnamed = Evidence([Path("x")] * len(images), [Origin(f"x{at:_}") for at in range(len(images))], near)
    print("\n| DeepFish split | held out | near-duplicates | same background only |\n|---|---|---|---|")
    for by, length in (("frame", None), ("clip", -len("_f000000.jpg")), ("site", 4)):
        groups = sorted({image.name[:length] for image in images})
        chosen = set(random.Random(0).sample(groups, len(groups) // 5))
        held = np.array([image.name[:length] in chosen for image in images])
        leaks = {match.held_out for match in unnamed.near_duplicates(held, ~held)}
        same_view = set(np.flatnonzero(held & np.isin(near.views, near.views[~held])).tolist()) - leaks
        print(f"| by {by} | {held.sum():,} | {len(leaks) / held.sum():.0%} | {len(same_view) / held.sum():.0%} |")
    ambiguity(images, fingerprints)


def ambiguity(images: list[Path], fingerprints: list[bytes]) -> None:
    """What the pixels cannot tell: a clip from its site's other clips, and a clip's changes from a view's."""
    clips, sites = (np.array([image.name[:length] for image in images]) for length in (-len("_f000000.jpg"), 4))
    detail = np.array([np.frombuffer(one[:1024] or bytes(1024), np.int8) for one in fingerprints], np.float32)
    detail /= np.linalg.norm(detail, axis=1, keepdims=True) + 1e-6
    mistaken, cut = [], []
    for clip in set(clips):
        own, others = detail[clips == clip], detail[(clips != clip) & (sites == clip[:4])]
        if len(own) >= 40 and len(others):
            first, second = own[: len(own) // 2 - 5], own[len(own) // 2 + 5 :]
            mistaken.append((first @ others.T).max() >= (first @ second.T).max())
        cut.append(connected_components(own[::10] @ own[::10].T >= 0.5)[0] > 1)
    print(f"\nWith ten frames cut out, {sum(mistaken)} of {len(mistaken)} clips lie nearer to another clip")
    print(f"At every tenth frame, {sum(cut)} of {len(cut)} clips fall apart if a view needs a similarity of 0.5")


if __name__ == "__main__":
    brackish(Path(sys.argv[1], "brackish-index.csv"))
    deepfish(Path(sys.argv[1], "deepfish"))
