"""Our tracker as one of Ultralytics', and Ultralytics' own trackers set to our models' scores."""

from __future__ import annotations

from collections import deque
from types import SimpleNamespace
from typing import Any, Iterable

import numpy as np

from uod_plugin.infer import ClassVote, Detections, Tracker

BLIND_TRACKERS = ("bytetrack.yaml", "uod-track.yaml")  # they never look at the pixels
USUAL_FPS = 30  # for frames that come without times


class UodTracker:
    """`times_s` holds the times of the frames that `update` is about to get."""

    tracked_stracks = (SimpleNamespace(is_activated=False),)  # makes Ultralytics hide boxes that are in no track

    def __init__(self, args: Any) -> None:
        self.args = args
        self.times_s: deque[float] = deque()
        self.reset()

    def reset(self) -> None:
        self._tracker, self._vote, self._count = Tracker(), ClassVote(), 0
        self._open: set[int] = set()
        self.removed_stracks_frame: list[SimpleNamespace] = []  # `yolo solutions` forgets these tracks

    def update(self, boxes: Any, *_: Any, **__: Any) -> np.ndarray:
        """Rows of corners, track, score, voted class, and the box's place among `boxes`."""
        time_s = self.times_s.popleft() if self.times_s else self._count / USUAL_FPS
        given = np.flatnonzero(boxes.conf >= np.float32(self.args.new_track_thresh))
        found = Detections(boxes.data[given], boxes.orig_shape, self._count, time_s)
        tracked = self._tracker.update(found, believed=not self._count)  # as with Ultralytics' trackers
        self._vote.add(tracked)
        rows = self._vote.apply(tracked).rows
        still_open = set(self._tracker.first_boxes())
        ended = self._open - still_open
        for track_id in ended:
            self._vote.forget(track_id)
        self.removed_stracks_frame = [SimpleNamespace(track_id=track_id) for track_id in ended]
        self._open, self._count = still_open, self._count + 1
        return np.column_stack((rows[:, :4], tracked.track_id, rows[:, 4:], given))[tracked.track_id > 0].astype("f4")


def give_times(trackers: list[Any], loader: Any) -> None:
    """A batch from streams has a frame for each tracker. One from a video has all its frames for the first."""
    for place, (_, time_s) in enumerate(getattr(loader, "stamps", ()) if trackers else ()):
        tracker = trackers[place if loader.mode == "stream" else 0]
        if isinstance(tracker, UodTracker):
            tracker.times_s.append(time_s)


def start_tracks_at(conf: float, trackers: Iterable[Any]) -> None:
    """Their own settings suit scores that are higher than ours."""
    for tracker in trackers:
        tracker.args.track_high_thresh = tracker.args.new_track_thresh = conf
        tracker.args.track_low_thresh = min(getattr(tracker.args, "track_low_thresh", conf), conf)
        tracker.args.fuse_score = False
        tracker.new_track_thresh = conf  # TrackTrack has taken its own copy
