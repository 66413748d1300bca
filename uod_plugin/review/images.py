"""Frames and crops as JPEG files."""

from __future__ import annotations

import threading
from functools import lru_cache

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.review.session import Session
from uod_plugin.survey.crops import jpeg
from uod_plugin.survey.footage import Pictures
from uod_plugin.survey.portraits import crops_of

LONGEST_SIDE, PLAYING_SIDE = 3840, 1280


class Images:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._playing, self._cutting = threading.Lock(), threading.Lock()
        self._open: tuple[int, Pictures] | None = None
        self.crop = lru_cache(maxsize=4096)(self._crop)

    def close(self) -> None:
        if self._open:
            self._open[1].close()
        self._open = None

    def frame(self, place: int, sample: int | None, time_s: float, is_playing: bool) -> bytes:
        """A sample, or else the frame at any time, in its true shape."""
        with self._session.current() as session:
            review = session.review(place)
        with self._playing:
            if self._open is None or self._open[0] != place:
                self.close()
                self._open = place, Pictures(review.recording, review.scan.accounts)
            if sample is None:
                picture = self._open[1].near(time_s)
            else:
                number, time_s, *_ = review.scan.samples[sample].tolist()
                picture = self._open[1].at(time_s, number)
            image = picture.to_image()
        size = np.array((image.shape[1] * picture.pixel_aspect, image.shape[0]))
        size = np.rint(size * min((PLAYING_SIDE if is_playing else LONGEST_SIDE) / size.max(), 1)).astype(int).clip(1)
        if tuple(size) != image.shape[1::-1]:
            image = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_LINEAR if is_playing else cv2.INTER_AREA)
        return jpeg(image, 80 if is_playing else 90)

    def _crop(self, place: int, crop_id: int) -> bytes:
        sheet = self._session.sheets[place]
        chosen = sheet.portraits[sheet.portraits["id"] == crop_id][:1]
        content = sheet.crops.jpeg(int(chosen["row"][0])) if len(chosen) else None
        if content is None:
            with self._session.current() as session:
                review = session.review(place)
            with self._cutting:  # one decoder at a time, however many crops the page asks for
                [content] = list(crops_of(chosen, sheet.crops, review.recording, review.scan.accounts)) or [None]
        if content is None:
            raise UodError("this crop is not stored, and its footage is away")
        return content
