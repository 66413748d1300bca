"""The background estimator: the per-pixel median of nearby frames that show the same view, and their spread.

Training, validation, prediction and the Jetson runner all use this file. It is copied to the board as it is, so it
stays Python 3.6 and imports nothing of ours. Images are uint8 BGR at the network's scale, before padding.
"""

import functools
from collections import deque
from typing import Deque, Generic, Iterable, Iterator, List, Optional, Sequence, Tuple, TypeVar

import cv2
import numpy as np

CHANNELS = 7  # the frame's RGB, the background's RGB, and the spread
STEP = 4  # frames from one sample to the next
HISTORY = 64  # samples behind a frame
LOOK_AHEAD, MAX_LOOK_AHEAD = 128, 256  # frames; each is held in memory until its background is known
DEPTH = 21  # samples in a median
UNKNOWN = 255  # the spread where there is no background
SAME_VIEW = 0.3  # the least correlation of two textures: waving seagrass gives 0.3 or more, a pan of 8 px less
STRIP_BYTES = 1 << 17  # of each sample, sorted at a time: in the CPU's cache, an HD median takes a quarter as long

Payload = TypeVar("Payload")


class Sample:
    """An image, and its coarse texture as a unit vector."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        grey = cv2.pyrDown(cv2.pyrDown(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)).astype(np.float32))
        # Clipped, so that one large fish does not outweigh the faint scene around it.
        texture = np.clip(grey - cv2.blur(grey, (7, 7)), -2, 2).ravel()
        # The extra element makes any two featureless views alike: open water has no texture to compare.
        texture = np.append(texture, np.float32(0.15 * np.sqrt(texture.size)))
        self._width = grey.shape[1]
        self.texture = texture / np.linalg.norm(texture)

    def same_view(self, other: "Sample") -> bool:
        if self.image.shape != other.image.shape:
            return False
        return bool(self.texture @ other.texture >= SAME_VIEW) or self._differs_by_a_school(other)

    def _differs_by_a_school(self, other: "Sample") -> bool:
        """A school drowns the scene's texture. But between its fish, the scene is unchanged all over the view."""
        step = max(self.image.shape[1] // 160, 1)
        change = cv2.absdiff(self.image[::step, ::step, 1], other.image[::step, ::step, 1])
        unchanged = cv2.resize((change <= 2).astype(np.float32), (8, 5), interpolation=cv2.INTER_AREA)
        return bool((change > 20).mean() > 0.02 and (unchanged > 0.4).mean() >= 0.9)

    def is_shifted(self, other: "Sample") -> bool:
        """Whether two images of the same view match better 4 px apart, which means a shift of over 2 px."""
        pairs = ((self.texture[:-1], other.texture[:-1]), (other.texture[:-1], self.texture[:-1]))
        aside = max(one[step:] @ two[:-step] for one, two in pairs for step in (1, self._width))
        return bool(aside > max(self.texture @ other.texture, SAME_VIEW))


def window(anchor: int, count: int, ahead: int) -> List[int]:
    """Which of `count` samples make the background at sample `anchor`, given `ahead` later ones at most."""
    first, last = max(anchor - HISTORY, 0), min(anchor + ahead, count - 1)
    taken = min(last - first + 1, DEPTH)
    return [first + (last - first) * place // max(taken - 1, 1) for place in range(taken)]


def estimate(samples: Sequence[Sample], anchor: Sample) -> Optional[np.ndarray]:
    """The background's RGB and spread, (H, W, 4). None for a lone frame, and where the camera is on the move."""
    alike = [sample for sample in samples if sample.same_view(anchor)]
    count, images = len(alike), [sample.image for sample in alike]
    if count < max(2, len(samples) / 3):
        return None
    if count < DEPTH / 3 and any(map(anchor.is_shifted, alike)):  # a slow pan, in a window too short to show it
        return None
    rows = max(STRIP_BYTES // images[0][0].nbytes, 1)
    tops = range(0, len(images[0]), rows)
    spares = list(np.empty((count + 1, min(rows, len(images[0])), *images[0].shape[1:]), np.uint8))
    return np.concatenate([_median_and_spread([one[top : top + rows] for one in images], spares) for top in tops])


def _median_and_spread(images: List[np.ndarray], spares: List[np.ndarray]) -> np.ndarray:
    """Sorts pixel by pixel, 25 times as fast as NumPy's median. Only `spares`, one more than `images`, are written."""
    count = len(images)
    *own, spare = (one[: len(images[0])] for one in spares)
    for low, high, needs_low, needs_high in _selection_network(count):
        lower = images[low]
        if needs_low:
            images[low] = cv2.min(lower, images[high], spare)
            own[low], spare = spare, own[low]
        if needs_high:
            images[high] = cv2.max(lower, images[high], own[high])
    median = cv2.addWeighted(images[(count - 1) // 2], 0.5, images[count // 2], 0.5, 0)
    spread = cv2.cvtColor(cv2.subtract(images[-1 - count // 6], images[count // 6]), cv2.COLOR_BGR2GRAY)
    background = cv2.cvtColor(median, cv2.COLOR_BGR2RGBA)
    background[..., 3] = np.minimum(spread, UNKNOWN - 1)
    return background


@functools.lru_cache(maxsize=None)
def _selection_network(count: int) -> List[Tuple[int, int, bool, bool]]:
    """The steps of a sort that the median and the spread depend on, with which of each pair's results is used."""
    needed, steps = {count // 6, (count - 1) // 2, count // 2, count - 1 - count // 6}, []
    for low, high in reversed(_sorting_network(count)):
        if low in needed or high in needed:
            steps.append((low, high, low in needed, high in needed))
            needed |= {low, high}
    return steps[::-1]


def _sorting_network(count: int) -> List[Tuple[int, int]]:
    """The pairs to put in order, one after another, so that `count` values end up sorted (Batcher, 1968)."""
    pairs = []
    run = 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                lows = range(start, min(start + gap, count - gap))
                pairs += [(low, low + gap) for low in lows if low // (2 * run) == (low + gap) // (2 * run)]
            gap //= 2
        run *= 2
    return pairs


def stacked(image: np.ndarray, background: Optional[np.ndarray] = None) -> np.ndarray:
    """The network's input, (H, W, 7). With no background, the frame stands in for it."""
    if background is None:
        background = cv2.cvtColor(image, cv2.COLOR_BGR2RGBA)  # its alpha is UNKNOWN
    stack = np.empty((*image.shape[:2], CHANNELS), np.uint8)
    cv2.mixChannels([image, background], [stack], [2, 0, 1, 1, 0, 2, 3, 3, 4, 4, 5, 5, 6, 6])
    return stack


def stacked_at(frame: Sample, anchor: Sample, background: Optional[np.ndarray]) -> np.ndarray:
    """`stacked`, for a frame that may come after a cut: `anchor` is the last sample up to it."""
    return stacked(frame.image, background if frame.same_view(anchor) else None)


class Estimator(Generic[Payload]):
    """One video's frames in, and the same frames out with their backgrounds, at most `look_ahead` frames later.

    `stride` says that only every so many frames of the video are given, so that the window covers the same time.
    """

    def __init__(self, look_ahead: int = LOOK_AHEAD, stride: int = 1) -> None:
        self._step = max(round(STEP / stride), 1)
        self._ahead = look_ahead // (self._step * stride)
        self.reset()

    def reset(self) -> None:
        """Forget the video so far."""
        self._samples: Deque[Sample] = deque(maxlen=HISTORY + 1 + self._ahead)
        self._waiting: Deque[Tuple[Payload, Sample]] = deque()
        self._given = self._sampled = 0
        self._background: Optional[np.ndarray] = None

    def push(self, image: np.ndarray, payload: Payload) -> List[Tuple[Payload, np.ndarray]]:
        """Add the next frame. Returns the payload and `stacked` input of each frame that is now ready."""
        sample = Sample(image)
        if self._given % self._step == 0:
            self._samples.append(sample)
            self._sampled += 1
        self._given += 1
        self._waiting.append((payload, sample))
        # One out for one in, so that a consumer's load is even.
        return [self._next()] if len(self._waiting) > self._ahead * self._step else []

    def run(self, frames: Iterable[Tuple[np.ndarray, Payload]]) -> Iterator[Tuple[Payload, np.ndarray]]:
        """`push` a whole video."""
        for image, payload in frames:
            yield from self.push(image, payload)
        yield from self.flush()

    def flush(self) -> Iterator[Tuple[Payload, np.ndarray]]:
        """The frames that are still waiting at the video's end. The next one that is pushed starts another."""
        while self._waiting:
            yield self._next()
        self.reset()

    def _next(self) -> Tuple[Payload, np.ndarray]:
        place, phase = divmod(self._given - len(self._waiting), self._step)
        dropped = self._sampled - len(self._samples)
        anchor = self._samples[place - dropped]
        if not phase:
            chosen = window(place, self._sampled, self._ahead)
            self._background = estimate([self._samples[index - dropped] for index in chosen], anchor)
        payload, frame = self._waiting.popleft()
        return payload, stacked_at(frame, anchor, self._background)
