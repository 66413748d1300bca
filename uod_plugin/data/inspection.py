"""What the pixels of an image say: whether it can be read, whether it shows anything, and its fingerprint."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import NamedTuple, Sequence

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from uod_plugin.common.images import MAX_PIXELS, is_cut_jpeg
from uod_plugin.common.progress import in_threads
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.similarity import COPY, Neighbours, fingerprint

_UNKNOWN = (UnidentifiedImageError, ImportError)  # once imported, Ultralytics tries a HEIF plugin on such a file
_UNREADABLE = (*_UNKNOWN, OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_THUMBNAIL = 64
_EXIF_ORIENTATION = 0x0112
# Grey levels of the thumbnail. Each test leaves a frame alone if even one small animal stands out.
_BLACK = 20
_WHITE = 235
_LEAST_DETAIL = 2.5


class ImageInfo(NamedTuple):
    size: tuple[int, int] = (0, 0)  # width and height when upright
    orientation: int = 1  # EXIF
    fault: str = ""  # why it cannot be read
    caution: str = ""  # why it will not train as its owner expects
    useless: str = ""  # "black", "blown out" or "featureless"
    fingerprint: bytes = b""  # none for an image with no detail at all


def inspect_all(images: Sequence[Path]) -> list[ImageInfo]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow's remarks on odd metadata and on large images
        return in_threads(_inspect, images, "Reading images")


def is_copy(image: Path, other: Path) -> bool:
    """Whether two files hold the same image, perhaps at another size or quality."""
    return bool(Neighbours([info.fingerprint for info in inspect_all([image, other])]).similarity.max() >= COPY)


def record(info: ImageInfo, image: Path, ledger: Ledger) -> None:
    """Enter what is wrong with an image file, if anything."""
    if info.fault:
        ledger.add("skipped", info.fault, image)
    elif info.caution:
        ledger.add("noted", info.caution, image)


def preview(path: Path) -> np.ndarray:
    """A small upright RGB image, or a grey square if the file cannot be read."""
    try:
        with Image.open(path) as image:
            image.draft("RGB", (320, 320))
            small = (ImageOps.exif_transpose(image) or image).convert("RGB")
    except _UNREADABLE:
        return np.full((8, 8, 3), 128, np.uint8)
    small.thumbnail((320, 320))
    return np.asarray(small)


def _inspect(path: Path) -> ImageInfo:
    try:
        with Image.open(path) as image:
            if image.format == "JPEG" and is_cut_jpeg(path.read_bytes()):  # Pillow accepts one that ends in zeros
                raise ValueError("it is cut short")
            return _describe(image)
    except _UNKNOWN:
        return ImageInfo(fault="the image cannot be read: it is empty or of an unknown format")
    except _UNREADABLE as error:
        return ImageInfo(fault=f"the image cannot be read: {error}")


def _describe(image: Image.Image) -> ImageInfo:
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise ValueError(f"it exceeds the limit of {MAX_PIXELS // 10**6} megapixels")
    # Pillow keeps only the high byte of 16-bit colour, so the depth shows only before decoding.
    deep = image.mode.startswith("I") or any(";16" in str(tile[3]) for tile in getattr(image, "tile", ()))
    image.draft("RGB", (2 * _THUMBNAIL, 2 * _THUMBNAIL))
    orientation = image.getexif().get(_EXIF_ORIENTATION, 1)
    if orientation in (5, 6, 7, 8) and image.format != "TIFF":  # a TIFF's size is upright already
        width, height = height, width
    if orientation != 1:
        image = ImageOps.exif_transpose(image) or image
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    rgb = np.asarray(image.convert("RGB"))
    thumbnail = cv2.resize(rgb, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA).astype(np.float32)

    caution = ""
    if deep and rgb.max() < 16:
        caution = "holds 12-bit or dimmer data in a 16-bit file, so it trains as nearly black: scale it to 8 bits"
    elif min(width, height) < 10:
        caution = "is under 10 pixels wide or high, so our training enlarges it, and a stock model's ignores it"
    useless = _useless(cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY))
    return ImageInfo((width, height), orientation, "", caution, useless, fingerprint(thumbnail))


def _useless(thumbnail: np.ndarray) -> str:
    if thumbnail.max() < _BLACK:
        return "black"
    if thumbnail.min() > _WHITE:
        return "blown out"
    # The difference of two blurs drops both sensor noise and the smooth fall of light in open water.
    detail = cv2.GaussianBlur(thumbnail, (0, 0), 1) - cv2.GaussianBlur(thumbnail, (0, 0), 2.5)
    return "featureless" if np.abs(detail[2:-2, 2:-2]).max() < _LEAST_DETAIL else ""
