"""The result for one frame, which every tracker, counter and writer takes."""

from typing import Any, Optional

import numpy as np

from .letterbox import Shape


class Detections:
    """The boxes of one frame, best first. Index it with a mask to keep some: `found[found.score > 0.5]`.

    `rows` is (n, 6): left, top, right and bottom in the frame's pixels, score, and class. `shape` is the frame's height
    and width, and `frame` its number. `track_id` counts from 1, and is 0 for a box that is in no confirmed track.
    """

    def __init__(
        self, rows: np.ndarray, shape: Shape, frame: int = 0, time_s: float = 0.0, track_id: Optional[np.ndarray] = None
    ) -> None:
        self.rows = np.asarray(rows, np.float32).reshape(-1, 6)
        self.shape, self.frame, self.time_s = shape, frame, time_s
        self.track_id = np.zeros(len(self.rows), np.int32) if track_id is None else track_id

    @property
    def xyxy(self) -> np.ndarray:
        return self.rows[:, :4]

    @property
    def score(self) -> np.ndarray:
        return self.rows[:, 4]

    @property
    def class_id(self) -> np.ndarray:
        return self.rows[:, 5].astype(int)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Any) -> "Detections":
        return Detections(self.rows[which], self.shape, self.frame, self.time_s, np.ravel(self.track_id[which]))

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} in frame {self.frame}, at {self.time_s:.3f} s>"
