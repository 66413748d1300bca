"""The one way from frames to detections."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Deque, Iterable, Iterator, List, Optional, Tuple

import cv2
import numpy as np

from ..common.errors import UodError
from ..motion.background import LOOK_AHEAD, MAX_LOOK_AHEAD, Estimator, stacked
from .backends import Backend
from .detections import Detections
from .info import Size
from .letterbox import Letterbox
from .nms import Nms

Prepared = Tuple[Letterbox, int, float]  # a frame that is ready for the network, with its number and time


class TimedImage:
    """A frame from any source: upright BGR pixels, its number from 0, and its time.

    Where pixels are `pixel_aspect` times as wide as high, the network sees true shapes, and boxes are in these pixels.
    """

    def __init__(self, image: np.ndarray, index: int = 0, time_s: float = 0.0, pixel_aspect: float = 1.0) -> None:
        self.image, self.index, self.time_s, self.pixel_aspect = image, index, time_s, pixel_aspect


class Detector:
    """Follows one video at a time. Whatever is not given is the model's own.

    A motion model's results come up to `look_ahead` frames late, and with `motion=False` each frame is a photo.
    `stride` says that only every so many frames of the video are given. `rect=False` pads each input to a square.
    `suppression` takes the other fields of `Nms`, such as `classes` and `max_det`.
    """

    def __init__(
        self,
        backend: Backend,
        *,
        conf: Optional[float] = None,
        iou: Optional[float] = None,
        imgsz: Size = None,
        rect: bool = True,
        motion: bool = True,
        look_ahead: int = LOOK_AHEAD,
        stride: int = 1,
        **suppression: Any,
    ) -> None:
        self.backend, self.info = backend, backend.info
        self.info.check_size(imgsz, backend.path)
        self.nms = Nms(self.info.threshold(conf), self.info.iou if iou is None else iou, self.info.suppress_parts)
        self.nms = self.nms._replace(**suppression)
        if not (0 <= self.nms.conf <= 1 and 0 <= self.nms.iou <= 1):
            raise UodError(f"conf={self.nms.conf}, iou={self.nms.iou}: each must be from 0 to 1")
        if not 0 <= look_ahead <= MAX_LOOK_AHEAD * stride:
            raise UodError(f"look_ahead={look_ahead}: must be a number of frames from 0 (live) to {MAX_LOOK_AHEAD}")
        self._imgsz, self._rect, self._count = imgsz, rect, 0
        self._estimator = Estimator[Prepared](look_ahead, stride) if motion and self.info.motion else None

    def detect(self, image: np.ndarray) -> Detections:
        """The detections in a BGR photo."""
        return self.infer((self._without_background(self._letterbox(image)), 0, 0.0))

    def push(self, image: np.ndarray, time_s: float = 0.0, index: Optional[int] = None) -> List[Detections]:
        """Add the video's next frame. Returns the results that are now ready: with no look-ahead, this frame's."""
        return list(map(self.infer, self.prepare(TimedImage(image, self._count if index is None else index, time_s))))

    def flush(self) -> List[Detections]:
        """End the video, and return the results that were waiting for later frames."""
        return list(map(self.infer, self._rest()))

    def run(self, *videos: Iterable[Any]) -> Iterator[Detections]:
        """The results for whole videos, in order. Each yields `TimedImage`s, or is a `VideoReader`.

        This thread decodes and prepares frames while the back end's workers run the network. With one worker and no
        look-ahead nothing is read ahead, so a live source's frame is as fresh as it can be.
        """
        prepared = (one for video in videos for one in self._whole(video))
        if self.backend.workers == 1:
            yield from map(self.infer, prepared)
            return
        pending: Deque[Future] = deque()
        with ThreadPoolExecutor(self.backend.workers) as pool:
            for one in prepared:
                pending.append(pool.submit(self.infer, one))
                while pending and (len(pending) > 2 * self.backend.workers or pending[0].done()):
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def prepare(self, frame: Any) -> List[Prepared]:
        """The first half of `push`, for one thread alone."""
        letterbox, self._count = self._letterbox(frame.image, getattr(frame, "pixel_aspect", 1.0)), self._count + 1
        if self._estimator is None:
            return [(self._without_background(letterbox), frame.index, frame.time_s)]
        return list(_with_stacks(self._estimator.push(letterbox.image, (letterbox, frame.index, frame.time_s))))

    def infer(self, prepared: Prepared) -> Detections:
        """The second half of `push`, for any thread."""
        try:
            output = self.backend(prepared[0].tensor())
        except Exception as error:  # each runtime has error types of its own
            cause = str(error).replace("ERROR ❌️ ", "").strip().partition("\n")[0]
            raise UodError(f"{self.backend.path}: cannot be run: {cause}") from error
        return self.decode(prepared, output)

    def decode(self, prepared: Prepared, output: np.ndarray) -> Detections:
        letterbox, index, time_s = prepared
        if not np.isfinite(output).all():
            raise UodError(f"{self.backend.path}: gave NaN or infinity; if it runs in FP16, export it in FP32")
        rows = self.nms(output)
        rows[:, :4] = letterbox.to_frame(rows[:, :4])
        in_frame = (rows[:, 2:4] > rows[:, :2]).all(1)  # a box in the padding is clipped to nothing
        return Detections(rows[in_frame], letterbox.frame, index, time_s)

    def _letterbox(self, image: np.ndarray, pixel_aspect: float = 1.0) -> Letterbox:
        if not isinstance(image, np.ndarray) or image.shape[2:] != (3,) or not image.size:
            raise UodError(f"an image must be a (height, width, 3) BGR array, not {getattr(image, 'shape', image)!r}")
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if self.info.channels == 1 else image
        letterbox = self.info.letterbox(image, self._imgsz, self._rect, pixel_aspect)
        if self.backend.restore:
            letterbox.image = self.backend.restore(letterbox.image)
        return letterbox

    def _without_background(self, letterbox: Letterbox) -> Letterbox:
        if self.info.motion:
            letterbox.image = stacked(letterbox.image)
        return letterbox

    def _whole(self, video: Iterable[Any]) -> Iterator[Prepared]:
        if self._estimator:
            self._estimator.reset()  # the last video may have been left halfway
        for frame in video:
            ready = self.prepare(frame)
            del frame  # only its small copy need wait, while the next is decoded
            yield from ready
        yield from self._rest()

    def _rest(self) -> Iterator[Prepared]:
        self._count = 0
        return _with_stacks(self._estimator.flush() if self._estimator else ())


def _with_stacks(ready: Iterable[Tuple[Prepared, np.ndarray]]) -> Iterator[Prepared]:
    for prepared, stack in ready:
        prepared[0].image = stack
        yield prepared
