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
BLUE_LEAD_KEPT = 0.5
RED_LAG_KEPT = 0.25  # where red was behind green, it stays behind by this share
RED_SIGMAS = 1.5  # red this far above its mean stands out
RED_GAIN = 3  # where red led or stood out, it may lead green by this many times as much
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
    blue, green, red = (_levels(source[channel], low[channel], span[channel], gamma) for channel in range(3))
    ceiling = _red_ceiling(green, source[1], source[2], mean[2] + RED_SIGMAS * deviation[2])
    return cv2.merge([cv2.max(blue, _blue_floor(green, source[1], source[0])), green, cv2.min(red, ceiling)])


def _blue_floor(green: np.ndarray, source_green: np.ndarray, source_blue: np.ndarray) -> np.ndarray:
    """The least blue that each pixel may have: clear blue water keeps part of its lead, however dark it is."""
    lead = cv2.subtract(source_blue, source_green)
    # Twice the lead bounds the floor, so that it fades out where the source was hardly blue.
    return cv2.min(cv2.addWeighted(green, 1, lead, BLUE_LEAD_KEPT, 0), cv2.add(lead, lead))


def _red_ceiling(green: np.ndarray, source_green: np.ndarray, source_red: np.ndarray, much_red: float) -> np.ndarray:
    """The most red that each pixel may have, given its stretched `green`.

    The stretch takes far more haze from green and blue than from red, which would leave shadows red and deep water
    purple. So red stays behind green, unless it led in the source or stood out there, as on a red animal.
    """
    behind = cv2.addWeighted(green, 1, cv2.subtract(source_green, source_red), -RED_LAG_KEPT, 0)
    lead = cv2.max(
        cv2.addWeighted(source_red, RED_GAIN, source_green, -RED_GAIN, 0),
        cv2.addWeighted(source_red, RED_GAIN, source_green, 0, -RED_GAIN * much_red),
    )
    return cv2.add(behind, lead)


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
