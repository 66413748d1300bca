"""The class of a track, from the classes and scores of its boxes."""

from typing import Dict

from .detections import Detections


class ClassVote:
    """Each box votes for its class with its score. Of classes that tie, the one seen first wins.

    For a running vote, call `add` and then `apply` on each frame. For the vote of whole tracks, `add` all frames first.
    The boxes of many frames may come in one `Detections`.
    """

    def __init__(self) -> None:
        self._sums: Dict[int, Dict[int, float]] = {}

    def add(self, tracked: Detections) -> None:
        for track_id, class_id, score in zip(
            *(a.tolist() for a in (tracked.track_id, tracked.class_id, tracked.score))
        ):
            if track_id:
                sums = self._sums.setdefault(track_id, {})
                sums[class_id] = sums.get(class_id, 0.0) + score

    def winner(self, track_id: int) -> int:
        sums = self._sums[track_id]
        return max(sums, key=sums.__getitem__)

    def apply(self, tracked: Detections) -> Detections:
        """A copy in which each box has its track's class. A box in no track keeps its own."""
        rows, in_track = tracked.rows.copy(), tracked.track_id > 0
        rows[in_track, 5] = [self.winner(track_id) for track_id in tracked.track_id[in_track].tolist()]
        return Detections(rows, tracked.shape, tracked.frame, tracked.time_s, tracked.track_id)

    def forget(self, track_id: int) -> None:
        """Drop a track that has ended, so that an endless stream takes no more memory."""
        del self._sums[track_id]
