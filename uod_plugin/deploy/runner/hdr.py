"""HLG and PQ video as an ordinary screen shows it, for an OpenCV that hands the signal over as it is stored.

This is the mapping of FFmpeg 8, by which newer versions of OpenCV and the desktop's reader go: the light of
ITU-R BT.2100, with white at 203 cd/m2, in the colours and gamma of BT.709 and BT.1886.
"""

import re

import cv2
import numpy as np

PQ, HLG = 16, 18  # transfer characteristics, as ITU-T H.273 numbers them
WHITE_NITS = 203
_SWSCALE = re.search(r"swscale:\s+YES \((\d+)\.(\d+)", cv2.getBuildInformation())
_VERSION = tuple(map(int, re.findall(r"\d+", cv2.__version__)[:2]))
OPENCV_MAPS_IT = _SWSCALE is not None and tuple(map(int, _SWSCALE.groups())) >= (8, 12) and _VERSION >= (4, 13)
_TO_BT709 = np.array([[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]])  # BGR


def to_sdr(image: np.ndarray, transfer: int) -> np.ndarray:
    """`image` is what such an OpenCV gives: it takes every video's colour matrix for that of BT.601."""
    if OPENCV_MAPS_IT or transfer not in (PQ, HLG):
        return image
    image = cv2.transform(image, np.linalg.inv(_to_ycbcr(0.0593, 0.2627)) @ _to_ycbcr(0.114, 0.299))
    signal = np.arange(256) / 255
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        levels = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        light = cv2.LUT(image, (10000 / WHITE_NITS * levels).astype(np.float32))
    else:
        levels = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light = cv2.LUT(image, levels.astype(np.float32))
        gain = 1000 / WHITE_NITS * cv2.pow(cv2.transform(light, np.array([[0.0593, 0.678, 0.2627]])), 0.2)
        light = light * gain[..., None]
    return cv2.convertScaleAbs(cv2.pow(np.maximum(cv2.transform(light, _TO_BT709), 0), 1 / 2.4), alpha=255)


def _to_ycbcr(blue: float, red: float) -> np.ndarray:
    luma = np.array([blue, 1 - blue - red, red])
    return np.stack((luma, (np.eye(3)[0] - luma) / (1 - blue), (np.eye(3)[2] - luma) / (1 - red)))
