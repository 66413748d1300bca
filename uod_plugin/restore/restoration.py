"""A method and its parameters: the record that travels with a model, and the function that it stands for."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import PADDING
from uod_plugin.restore import colour
from uod_plugin.restore.arrays import require_bgr, resized
from uod_plugin.restore.wiener import wiener

PARAMETERS = {"wiener": ("k", "r", "gamma"), "stretch": ("gamma",), "clahe": (), "grey-world": ()}
RANGES = {"k": (0, 8), "r": (0.01, 1), "gamma": (0.5, 1.5)}
MAX_SCALED_K = 400  # what k = 8 becomes on an image ten times as long
MAX_SIZE = 65536


def require_within(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise UodError(f"restore: {name} must be from {low:g} to {high:g}, not {value:g}")


@dataclass(frozen=True)
class Restoration:
    """Call it on a (height, width, 3) BGR uint8 image whose long side is about `size` pixels.

    `k` is the strength of the blur to undo, `r` the noise-to-signal ratio, and `gamma` darkens above 1.
    """

    method: str = "wiener"
    k: float = 6.0
    r: float = 0.08
    gamma: float = 1.0
    size: int = 640

    def __post_init__(self) -> None:
        if self.method not in PARAMETERS:
            raise UodError(f"restore: unknown method {self.method!r}; choose from {', '.join(PARAMETERS)}")
        for name, limits in {**RANGES, "k": (0, MAX_SCALED_K)}.items():
            require_within(name, getattr(self, name), *limits)
            # Plain floats keep YAML and safe loading happy; a parameter that the method ignores must not count in ==.
            owner = self if name in PARAMETERS[self.method] else Restoration
            object.__setattr__(self, name, float(getattr(owner, name)))
        require_within("size", self.size, 1, MAX_SIZE)
        object.__setattr__(self, "size", int(self.size))

    @property
    def filters(self) -> bool:
        """Whether the Wiener filter runs."""
        return self.method == "wiener" and self.k > 0

    @property
    def in_graph(self) -> bool:
        """Whether an exported graph can carry it. CLAHE needs histograms, which TensorRT lacks."""
        return self.method != "clahe"

    def at_size(self, size: int) -> Restoration:
        """The same restoration for images resized to another long side, where the blur is wider or narrower."""
        require_within("size", size, 1, MAX_SIZE)
        k = self.k * (size / self.size) ** (5 / 3) if self.filters else self.k
        if k > MAX_SCALED_K:
            raise UodError(f"restore: k={self.k:g} was set for {self.size} px and cannot be enlarged to {size} px")
        return replace(self, k=k, size=size)

    def to_dict(self) -> dict[str, str | float]:
        return {name: getattr(self, name) for name in ("method", *PARAMETERS[self.method], "size")}

    def __str__(self) -> str:
        values = ",".join(f"{name}={getattr(self, name):.4g}" for name in PARAMETERS[self.method])
        return f"{self.method}:{values}".rstrip(":") + (f" at {self.size} px" if self.filters else "")

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """A restored copy. Rows and columns of pure letterbox grey at the edges are left alone, as in a graph."""
        require_bgr(image)
        if not (image[0, 0].tolist() == [PADDING] * 3 or image[-1, -1].tolist() == [PADDING] * 3):
            return self._restore(image)
        result = image.copy()
        left, top, width, height = cv2.boundingRect((image != PADDING).any(axis=2).astype(np.uint8))
        if width:
            inside = np.s_[top : top + height, left : left + width]
            result[inside] = self._restore(image[inside])
        return result

    def full_size(self, image: np.ndarray) -> np.ndarray:
        """Restore an image of any size, so that it looks at `size` as if it had been restored there.

        A large image gains what the filter changes at `size`. Filtering it directly would erase its finer detail,
        which W takes for noise.
        """
        require_bgr(image)
        long_side = max(image.shape[:2])
        if long_side <= self.size or self.method in ("clahe", "grey-world"):
            return self.at_size(long_side)(image)
        small = resized(image, self.size, cv2.INTER_AREA)
        if self.filters:
            change = cv2.subtract(wiener(small, self.k, self.r), small, dtype=cv2.CV_16S)
            change = cv2.resize(change, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
            image = cv2.add(image, change, dtype=cv2.CV_8U)
        return colour.stretch(image, self.gamma, measured=small)

    def _restore(self, image: np.ndarray) -> np.ndarray:
        if self.method == "clahe":
            return colour.clahe(image)
        if self.method == "grey-world":
            return colour.grey_world(image)
        return colour.stretch(wiener(image, self.k, self.r) if self.filters else image, self.gamma, measured=image)
