"""A camera or a stream: always its newest frame, and a new connection whenever it breaks."""

import re
import threading
import time
from typing import Iterator, Optional, Tuple, Union

import cv2

from .errors import RunnerError, say
from .frame import Frame

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 5.0
_CSI = re.compile(r"csi:(\d+)(?::(\d+)x(\d+))?(?:@(\d+))?$")


def is_live(source: str) -> bool:
    return source.isdigit() or source.startswith(("csi:", "/dev/video")) or "://" in source or " ! " in source


def capture_arguments(source: str) -> Tuple[Union[int, str], int]:
    """What `cv2.VideoCapture` takes for a live source."""
    if source.startswith("csi:"):
        match = _CSI.match(source)
        if not match:
            raise RunnerError(f"{source}: a CSI camera is written csi:0, or with its mode, csi:0:1280x720@30")
        sensor, width, height, rate = match.groups()
        mode = (f",width={width},height={height}" if width else "") + (f",framerate={rate}/1" if rate else "")
        # The hardware converter gives no three-channel format, so the CPU drops the fourth.
        source = (
            f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),format=NV12{mode} ! nvvidconv ! "
            "video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1"
        )
    if " ! " in source:
        if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
            raise RunnerError("this OpenCV has no GStreamer; JetPack's own has, and one from pip hides it")
        return source, cv2.CAP_GSTREAMER
    if "://" in source:
        return source, cv2.CAP_FFMPEG
    return (int(source), cv2.CAP_ANY) if source.isdigit() else (source, cv2.CAP_V4L2)


class LiveSource:
    """A thread reads as fast as frames come and keeps the last, so a slow network never falls behind.

    It gives up after `wait_s` without a frame. With None it never does, once a first frame has shown the source right.
    """

    def __init__(self, source: str, wait_s: Optional[float] = None) -> None:
        self._arguments, self._wait_s = capture_arguments(source), wait_s
        self.name = re.sub(r"\?\S*", "", re.sub(r"://\S*@", "://", source))  # without a password or token, for logs
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._newest: Optional[Frame] = None
        self._ended = False

    def __iter__(self) -> Iterator[Frame]:
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._newest is not None or self._ended)
                    frame, self._newest = self._newest, None
                if frame is None:
                    raise RunnerError(f"{self.name}: gives no frames")
                yield frame
        finally:
            self._stop.set()
            reader.join(2)  # a CSI camera that is not released stays busy

    def _read(self) -> None:
        number, pause_s, last_s, lost = 0, FIRST_PAUSE_S, time.monotonic(), False
        try:
            while not self._stop.is_set():
                capture = cv2.VideoCapture(*self._arguments)  # type: ignore[arg-type]  # an index or a name
                while not self._stop.is_set():
                    ok, image = capture.read()
                    if not ok:
                        break
                    if lost:
                        say(f"{self.name}: connected after {time.monotonic() - last_s:.1f} s")
                    with self._changed:
                        self._newest = Frame(number, time.time(), image)
                        self._changed.notify()
                    number, pause_s, last_s, lost = number + 1, FIRST_PAUSE_S, time.monotonic(), False
                capture.release()
                if self._stop.is_set() or self._gives_up(number, time.monotonic() - last_s):
                    return
                if not lost:
                    say(f"{self.name}: no frames; connecting again")
                self._stop.wait(pause_s)
                pause_s, lost = min(2 * pause_s, LONGEST_PAUSE_S), True
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _gives_up(self, frames: int, silent_s: float) -> bool:
        return not frames if self._wait_s is None else silent_s >= self._wait_s
