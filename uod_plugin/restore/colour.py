"""Colour and contrast: the stretch with gamma, and the grey-world and CLAHE baselines.

Images are (height, width, 3) BGR uint8. `uod_plugin.nn.restoration` does the same sums with these constants.
"""

from __future__ import annotations

import cv2
import numpy as np

SIGMAS = 5  # the stretch fills 0–255 with this many standard deviations of a channel
MAX_GAIN = 3
MAX_GAIN_RATIO = 2  # between channels: a flat one is mostly noise
LIFT = 0.5  # how far the brightness moves towards mid-grey
CAST_KEPT = 0.4  # with none, open water would turn grey
RED_GAIN = 2  # red may lead green by this many times its lead in the source
MAX_GREY_WORLD_GAIN = 4


def stretch(image: np.ndarray, gamma: float, measured: np.ndarray) -> np.ndarray:
    """Stretch each channel of `image` by the mean and spread of that channel in `measured`, then apply gamma."""
    mean, deviation = (values.ravel() for values in cv2.meanStdDev(measured))
    span = np.clip(SIGMAS * deviation, 255 / MAX_GAIN, 255)
    span = np.maximum(span, span.max() / MAX_GAIN_RATIO)
    grey = mean.mean()
    target = grey + LIFT * (127.5 - grey) + CAST_KEPT * (mean - grey)
    low = np.clip(mean - span * target / 255, 0, 255 - span)

    source = cv2.split(image)
    blue, green, red = (_levels(*channel, gamma) for channel in zip(source, low, span))
    # Haze adds far more green and blue than red. Removing the same amounts everywhere would leave shadows red and
    # deep water purple, so red may pass green only where it already did.
    ceiling = cv2.addWeighted(cv2.subtract(source[2], source[1]), RED_GAIN, green, 1, 0)
    return cv2.merge([blue, green, cv2.min(red, ceiling)])


def grey_world(image: np.ndarray) -> np.ndarray:
    """Scale the channels to the same mean."""
    mean = np.array(cv2.mean(image)[:3]) + 1  # so that black is not 0/0
    spans = 255 * np.clip(mean / mean.mean(), 1 / MAX_GREY_WORLD_GAIN, MAX_GREY_WORLD_GAIN)
    return cv2.merge([_levels(plane, 0, span, 1) for plane, span in zip(cv2.split(image), spans)])


def clahe(image: np.ndarray) -> np.ndarray:
    """Equalise the lightness in 8×8 tiles, with a clip limit of 2."""
    lightness, *colours = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2Lab))
    return cv2.cvtColor(cv2.merge([cv2.createCLAHE(2.0, (8, 8)).apply(lightness), *colours]), cv2.COLOR_Lab2BGR)


def _levels(plane: np.ndarray, low: float, span: float, gamma: float) -> np.ndarray:
    """255·clip((plane − low) / span, 0, 1)^gamma."""
    if gamma == 1:  # twice as fast as a table
        return cv2.addWeighted(plane, 255 / span, plane, 0, -255 * low / span)
    table = 255 * np.clip((np.arange(256) - low) / span, 0, 1) ** gamma
    return cv2.LUT(plane, np.rint(table).astype(np.uint8))
