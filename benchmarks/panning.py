"""Whether a background harms on a panning camera: DeepFish's test clips through a window that slides to and fro.

    python benchmarks/panning.py ../shared/data/deepfish

It scores every fourth frame, and fails if the mean AP50 over the sites is a point lower with a background than without.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from ingredients import MODES, SHAPE, labels_of, score

from uod_plugin.data.clips import clips_of
from uod_plugin.deploy.exporting import export_into, load_network
from uod_plugin.infer import open_backend

WINDOW = np.array([288, 160])  # of 360 by 200


def pan(images: list, speed: float, out: Path) -> list:
    """`speed` is in source pixels a frame. Boxes that are mostly outside the window lose their label."""
    for kind in ("images", "labels"):
        (out / kind / "test").mkdir(parents=True)
    for clip in clips_of(images).values():
        for place, image in enumerate(clip):
            picture = cv2.imread(str(image))
            size = np.array(picture.shape[1::-1])
            room = size - WINDOW
            corner = np.array([room[0] - abs(speed * place % (2 * room[0]) - room[0]), room[1] / 2])
            window = cv2.getRectSubPix(picture, WINDOW.tolist(), (corner + (WINDOW - 1) / 2).tolist())
            cv2.imwrite(str(out / "images" / "test" / f"{image.stem}.png"), window)
            whole = (labels_of(image)[:, :4] * np.tile(size, 2) - np.tile(corner, 2)) / np.tile(WINDOW, 2)
            low, high = np.split(whole.clip(0, 1), 2, 1)
            seen = (high - low).prod(1) >= 0.5 * (whole[:, 2:] - whole[:, :2]).prod(1)
            rows = np.hstack([np.zeros((len(low), 1)), (low + high) / 2, high - low])[seen]
            np.savetxt(out / "labels" / "test" / f"{image.stem}.txt", rows, "%g")
    return sorted((out / "images" / "test").iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--model", type=Path, default="uod-fish.pt")
    parser.add_argument("--split", default="test")
    parser.add_argument("--speeds", type=float, nargs="+", default=[0, 0.1, 0.5, 1])
    args = parser.parse_args()

    images, worst = sorted((args.dataset / "images" / args.split).glob("*.jpg")), 0.0
    print(f"| pixels a frame | {' | '.join(MODES)} |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        network = open_backend(export_into(Path(scratch), load_network(args.model), SHAPE, format="onnx"))
        for speed in args.speeds:
            panned = pan(images, speed, Path(scratch, str(speed)))
            means = [np.mean(list(score(network, panned, ahead).values())) for ahead in MODES.values()]
            print(f"| {speed:g} | {' | '.join(f'{mean:.2f}' for mean in means)} |", flush=True)
            worst = max(worst, means[-1] - min(means))
    if worst > 0.01:
        sys.exit(f"a background costs up to {worst:.3f}")


if __name__ == "__main__":
    main()
