"""Image files to upright 8-bit BGR and back, with their EXIF, colour profile and transparency."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image

WRITABLE = frozenset((".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"))


@dataclass(frozen=True)
class ImageFile:
    image: np.ndarray
    alpha: np.ndarray | None
    metadata: dict[str, Any]  # arguments for Pillow's `save`
    remark: str = ""

    def save_with(self, image: np.ndarray, path: Path) -> None:
        """Write other pixels with this file's metadata."""
        pixels = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
        if self.alpha is not None and path.suffix.lower() not in (".jpg", ".jpeg"):
            pixels.putalpha(Image.fromarray(self.alpha))
        options: dict[str, Any] = {"compress_level": 3, **self.metadata}
        if path.suffix.lower() in (".jpg", ".jpeg", ".webp"):
            options.update(quality=95, subsampling=0)
        pixels.save(path, **options)


def read_image_file(path: Path) -> ImageFile:
    image, remark = read_image(path, keep_depth=True), ""
    if image.dtype == np.uint16:
        bits = 12 if 0 < image.max() < 1 << 12 else 16
        remark = "holds 12-bit data in a 16-bit file, and was scaled as such" if bits == 12 else ""
        image = cv2.convertScaleAbs(image, alpha=255 / (2**bits - 1))
    try:
        with Image.open(path) as opened:
            if opened.format != "MPO" and getattr(opened, "n_frames", 1) > 1:  # a camera's MPO only adds a preview
                raise ValueError("it holds several images; save each as a file")
            upright = ImageOps.exif_transpose(opened) or opened
            kept = ("exif", "icc_profile") if opened.mode in ("RGB", "RGBA") else ("exif",)
    except (OSError, ValueError, SyntaxError, ImportError) as error:  # Ultralytics has Pillow try a HEIF plugin
        raise UodError(f"{path}: cannot be read as an image: {error}") from None
    if upright.size != image.shape[1::-1]:
        raise UodError(f"{path}: this OpenCV does not apply its EXIF rotation; save it upright, or upgrade OpenCV")
    has_alpha = "A" in upright.getbands() or "transparency" in upright.info
    alpha = np.asarray(upright.convert("RGBA").getchannel("A")) if has_alpha else None
    return ImageFile(image, alpha, {key: upright.info[key] for key in kept if upright.info.get(key)}, remark)
