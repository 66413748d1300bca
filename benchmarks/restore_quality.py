"""Measure what restoration does to real pictures.

python benchmarks/restore_quality.py ../shared/data
"""

from __future__ import annotations

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from restore_speed import fft_filter

from uod_plugin.nn.restoration import RestorationLayer
from uod_plugin.restore import Restoration, parse_restoration, quality_index, search, uciqe, uiqm
from uod_plugin.restore.arrays import resized
from uod_plugin.restore.tuning import OPTIMISERS, guarded_score
from uod_plugin.restore.wiener import wiener


def read(folder: Path, count: int) -> list[np.ndarray]:
    files = sorted(folder.rglob("*.jpg"))
    return [cv2.imread(str(files[at])) for at in np.linspace(0, len(files) - 1, count, dtype=int)]


def ssim(first: np.ndarray, second: np.ndarray) -> float:
    """With an 11×11 Gaussian window of σ 1.5, averaged over the channels."""
    x, y = first.astype(float), second.astype(float)
    mx, my, xx, yy, xy = (cv2.GaussianBlur(v, (11, 11), 1.5)[5:-5, 5:-5] for v in (x, y, x * x, y * y, x * y))
    brightness = (2 * mx * my + 2.55**2) / (mx**2 + my**2 + 2.55**2)
    return float(np.mean(brightness * (2 * (xy - mx * my) + 7.65**2) / (xx - mx**2 + yy - my**2 + 7.65**2)))


def plain_stretch(image: np.ndarray) -> np.ndarray:
    """Each channel's mean ± 2.5σ to 0–255, with none of our guards."""
    span = np.clip(5 * image.std(axis=(0, 1)), 63.75, 255)
    low = np.clip(image.mean(axis=(0, 1)) - span / 2, 0, 255 - span)
    return np.rint(255 * np.clip((image - low) / span, 0, 1))


def against_fft(images: list[np.ndarray]) -> None:
    print(f"Grey levels from the mirror-padded FFT, {len(images)} images at 416 px")
    for k, r in ((6, 0.08), (2, 0.08), (8, 0.01), (8, 1)):
        errors = []
        for image in images:
            exact = fft_filter(np.pad(image, ((32, 32), (32, 32), (0, 0)), "reflect"), k, r)[32:-32, 32:-32]
            errors.append(np.abs(wiener(image, k, r) - np.rint(exact.clip(0, 255))).mean())
        print(f"  k={k}, r={r}: mean {np.mean(errors):.2f}, worst image {max(errors):.2f}")


def in_a_graph(images: list[np.ndarray]) -> None:
    print("Grey levels between the layer and restore-then-pad: mean (worst image)")

    def letterboxed(image: np.ndarray) -> torch.Tensor:
        sides = [((416 - side) // 2, (417 - side) // 2) for side in image.shape[:2]]
        return (
            torch.from_numpy(np.pad(image, (*sides, (0, 0)), constant_values=114)).permute(2, 0, 1).flip(0)[None] / 255
        )

    restoration, like = Restoration(size=416), images[0]
    extremes = [np.zeros_like(like), like // 32, 255 - like // 16, np.full_like(like, 255)]
    for dtype in (torch.float32, torch.float16):
        layer = RestorationLayer(restoration).to(dtype)
        for name, group in (("real", images), ("black and bright", extremes)):
            errors = [255 * (layer(letterboxed(i).to(dtype)) - letterboxed(restoration(i))).abs().mean() for i in group]
            print(f"  {dtype}, {name}: {np.mean(errors):.2f} ({max(errors):.2f})")


def colour_faults(images: list[np.ndarray]) -> None:
    print("Share of pixels: dim in red and turned red or purple; no longer blue. Mean (worst image)")
    for name, restore in (("plain stretch", plain_stretch), ("stretch", Restoration("stretch"))):
        red, not_blue = [], []
        for image in images:
            (b, g, r), (b2, g2, r2) = (picture.astype(int).transpose(2, 0, 1) for picture in (image, restore(image)))
            red.append(np.mean((r <= g) & (r < r.mean() + r.std()) & (r2 > g2 + 15)))
            not_blue.append(np.mean((b > g + 20) & (b > r + 40) & (b2 + 5 < np.maximum(g2, r2))))
        print(f"  {name}: {np.mean(red):.1%} ({max(red):.0%}), {np.mean(not_blue):.1%} ({max(not_blue):.0%})")


def against_references(degraded: list[np.ndarray], references: list[np.ndarray]) -> None:
    print("EUVP, as uod restore does it: PSNR, SSIM, Q, UIQM, UCIQE")
    choices = {method: parse_restoration(method, 640) for method in ("off", "wiener", "stretch", "clahe", "grey-world")}
    choices["auto"] = search(degraded, 640)
    choices["wiener --imgsz 256"] = Restoration(size=256)
    for name, restoration in choices.items():
        results = [restoration.full_size(image) if restoration else image for image in degraded]
        rows = [(cv2.PSNR(a, b), ssim(a, b), quality_index(a), uiqm(a), uciqe(a)) for a, b in zip(results, references)]
        print("  {:20}{:7.2f}{:7.3f}{:7.0f}{:7.2f}{:7.3f}".format(name, *np.mean(rows, axis=0)))


def optimisers(images: list[np.ndarray]) -> None:
    print(f"Share of the better guarded quality, on each of {len(images)} images at 416 px")
    scores = np.array(
        [
            [guarded_score(found, [image]) for found in (*(search([image], 416, o) for o in OPTIMISERS), Restoration())]
            for image in images
        ]
    )
    for name, share in zip((*OPTIMISERS, "no search"), np.exp(scores - scores.max(axis=1, keepdims=True)).mean(axis=0)):
        print(f"  {name}: {share:.1%}")


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    images = [
        resized(image, 416) for name in ("deepfish", "aquarium", "euvp/degraded") for image in read(data / name, 10)
    ]
    against_fft(images)
    in_a_graph(images)
    colour_faults(images)
    against_references(read(data / "euvp/degraded", 23), read(data / "euvp/reference", 23))
    optimisers(images[::3])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
