"""Image files to upright 8-bit BGR and back, with their EXIF, colour profile and transparency."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from uod_plugin.common.errors import UodError

MAX_PIXELS = 160_000_000
WRITABLE = frozenset((".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"))


@dataclass(frozen=True)
class ImageFile:
    image: np.ndarray
    alpha: np.ndarray | None
    metadata: dict[str, Any]  # arguments for Pillow's `save`
    remark: str = ""

    def save_with(self, image: np.ndarray, path: Path) -> None:
        """Write other pixels with this file's metadata."""
        picture = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
        if self.alpha is not None and path.suffix.lower() not in (".jpg", ".jpeg"):
            picture.putalpha(Image.fromarray(self.alpha))
        options: dict[str, Any] = {"compress_level": 3, **self.metadata}
        if path.suffix.lower() in (".jpg", ".jpeg", ".webp"):
            options.update(quality=95, subsampling=0)
        picture.save(path, **options)


def read_image(path: Path) -> ImageFile:
    # Pillow, because OpenCV fills the missing part of a truncated JPEG with grey and raises nothing.
    try:
        with Image.open(path) as opened:
            return _decode(opened, path)
    except (UnidentifiedImageError, ImportError):  # Ultralytics, once imported, has Pillow retry with a HEIF plugin
        raise UodError(f"{path}: cannot be read as an image: it is empty or of an unknown format") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UodError(f"{path}: cannot be read as an image: {error}") from None


def _decode(opened: Image.Image, path: Path) -> ImageFile:
    if opened.width * opened.height > MAX_PIXELS:
        raise ValueError(f"it exceeds the limit of {MAX_PIXELS // 10**6} megapixels")
    if opened.format != "MPO" and getattr(opened, "n_frames", 1) > 1:  # a camera's MPO only adds a preview
        raise ValueError("it holds several pictures; save each as a file")
    is_deep = opened.mode[0] in "IF" or any(";16" in str(tile[3]) for tile in getattr(opened, "tile", ()))
    upright = ImageOps.exif_transpose(opened) or opened
    kept = ("exif", "icc_profile") if opened.mode in ("RGB", "RGBA") else ("exif",)
    metadata = {key: upright.info[key] for key in kept if upright.info.get(key)}
    has_alpha = "A" in upright.getbands() or "transparency" in upright.info
    alpha = np.asarray(upright.convert("RGBA").getchannel("A")) if has_alpha else None
    if not is_deep:
        return ImageFile(cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR), alpha, metadata)

    # Pillow keeps only the high byte of 16-bit colour.
    deep = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if deep is None or deep.dtype != np.uint16:
        raise ValueError("its samples are not 8-bit or 16-bit whole numbers")
    bits = 12 if 0 < deep.max() < 1 << 12 else 16
    remark = "holds 12-bit data in a 16-bit file, and was scaled as such" if bits == 12 else ""
    return ImageFile(cv2.convertScaleAbs(deep, alpha=255 / (2**bits - 1)), alpha, metadata, remark)
