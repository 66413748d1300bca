"""Counts from tracked detections, fed one frame at a time."""

from collections import Counter
from typing import Dict, List

from .detections import Detections


class MaxN:
    """`counts` holds, by class, the most confirmed animals that one frame has had so far."""

    def __init__(self) -> None:
        self.counts: Dict[int, int] = {}

    def push(self, tracked: Detections) -> List[int]:
        """Add a frame from a `Tracker`, and return the classes for which it is the new MaxN frame."""
        now = Counter(tracked.class_id[tracked.track_id > 0].tolist())
        risen = {class_id: count for class_id, count in now.items() if count > self.counts.get(class_id, 0)}
        self.counts.update(risen)
        return list(risen)
