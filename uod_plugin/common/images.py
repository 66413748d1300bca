"""An image file as the pixels that a model is given, and the shape to which it is scaled."""

import io
import struct
import warnings
from pathlib import Path
from typing import Optional, Sequence, Tuple, Union

import cv2
import numpy as np

from .errors import UodError

MAX_PIXELS = 160_000_000
PADDING = 114  # the grey of Ultralytics' letterbox
Shape = Tuple[int, int]  # height, width


def as_shape(size: Union[int, Sequence[int]]) -> Shape:
    """`size` is a square's side, or a height and a width."""
    sides = np.ravel(size).astype(int).tolist()
    return sides[0], sides[-1]


def fitted(frame: Sequence[int], size: Union[int, Sequence[int]]) -> Shape:
    """The largest shape of a frame's proportions that fits in `size`."""
    scale = min(room / side for room, side in zip(as_shape(size), frame))
    return max(round(frame[0] * scale), 1), max(round(frame[1] * scale), 1)


def read_image(path: Path, keep_depth: bool = False) -> np.ndarray:
    """The upright (H, W, 3) BGR pixels, as Ultralytics reads them. A file that is damaged or too large is an error.

    16-bit samples are cut to their high byte, unless `keep_depth`.
    """
    try:
        data = path.read_bytes()
        if is_cut_jpeg(data):
            raise ValueError("it is cut short")
        if _stated_pixels(data) > MAX_PIXELS:
            raise ValueError(f"it exceeds the limit of {MAX_PIXELS // 10**6} megapixels")
        image = _decode(data, path.suffix.lower()) if data else None
        if image is None:
            raise ValueError("it is empty, damaged or of an unknown format")
        if image.dtype not in (np.uint8, np.uint16):
            raise ValueError("its samples are not 8-bit or 16-bit whole numbers")
    except (OSError, ValueError, cv2.error) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise UodError(f"{path}: cannot be read as an image: {cause}") from None
    return image if keep_depth or image.dtype == np.uint8 else (image >> 8).astype(np.uint8)


def _decode(data: bytes, suffix: str) -> Optional[np.ndarray]:
    buffer = np.frombuffer(data, np.uint8)
    if suffix in (".tif", ".tiff"):  # asked for colour, OpenCV multiplies by a fourth band, which may be infrared
        bands = cv2.imdecode(buffer, cv2.IMREAD_UNCHANGED)
        if bands is not None and bands.ndim == 3 and bands.shape[2] >= 3:
            return np.ascontiguousarray(bands[..., :3])
    if suffix in (".avif", ".heic", ".heif"):
        try:
            from PIL import Image, ImageOps

            with Image.open(io.BytesIO(data)) as opened:
                upright = ImageOps.exif_transpose(opened) or opened
                return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)
        except (ImportError, OSError):
            pass  # some builds of OpenCV read them
    return cv2.imdecode(buffer, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)


def _stated_pixels(data: bytes) -> float:
    """From the header alone. It is 0 without Pillow, as on a board, and for a format that Pillow does not know."""
    try:
        from PIL import Image

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(io.BytesIO(data)) as opened:
                return opened.width * opened.height
    except Exception as error:  # Pillow's parsers raise many types
        return float("inf") if type(error).__name__ == "DecompressionBombError" else 0


def is_cut_jpeg(data: bytes) -> bool:
    """Whether no end marker follows the image data. OpenCV would fill the rest with grey."""
    at = 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] != b"\xda" and at + 4 <= len(data):
        at += 2 + struct.unpack_from(">H", data, at + 2)[0]  # past the headers, whose thumbnail has its own marker
    return data[:2] == b"\xff\xd8" and data[at : at + 2] == b"\xff\xda" and data.find(b"\xff\xd9", at) < 0


def require_saved(jpeg: Path) -> None:
    """After OpenCV has written it, which gives up without a word when the disk is full."""
    data = jpeg.read_bytes() if jpeg.is_file() else b""
    if not data.endswith(b"\xff\xd9"):
        if jpeg.is_file():
            jpeg.unlink()
        raise UodError(f"{jpeg}: could not be saved; is the disk full?")
