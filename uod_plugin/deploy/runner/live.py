"""A camera or a stream: always its newest frame, and a new connection whenever it breaks."""

import re
import threading
import time
from typing import Iterator, Optional, Tuple, Union

import cv2

from ...common.errors import UodError
from ...infer import TimedImage
from .output import say

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 5.0
STUCK_S = 40.0  # longer than FFmpeg's own time-out of 30 s, where it has one
_CSI = re.compile(r"csi:(\d+)(?::(\d+)x(\d+))?(?:@(\d+))?$")


def is_live(source: str) -> bool:
    return source.isdigit() or source.startswith(("csi:", "/dev/video")) or "://" in source or " ! " in source


def capture_arguments(source: str) -> Tuple[Union[int, str], int]:
    """What `cv2.VideoCapture` takes for a live source."""
    if re.match(r"\s*(file://|filesrc\s)", source, re.IGNORECASE):
        raise UodError("a file as a URL or in a pipeline would lose frames and repeat for ever; give its plain path")
    if source.isdigit() and len(source) > 3:
        raise UodError(f"{source}: is neither a file nor a camera's number")
    if source.startswith("csi:"):
        match = _CSI.match(source)
        if not match:
            raise UodError(f"{source}: a CSI camera is written csi:0, or with its mode, csi:0:1280x720@30")
        sensor, width, height, rate = match.groups()
        mode = (f",width={width},height={height}" if width else "") + (f",framerate={rate}/1" if rate else "")
        # The hardware converter gives no three-channel format, so the CPU drops the fourth.
        source = (
            f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),format=NV12{mode} ! nvvidconv ! "
            "video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1"
        )
    if " ! " in source:
        if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
            raise UodError("this OpenCV has no GStreamer; JetPack's own has, and one from pip hides it")
        return source, cv2.CAP_GSTREAMER
    if "://" in source:
        return source, cv2.CAP_FFMPEG
    return (int(source), cv2.CAP_ANY) if source.isdigit() else (source, cv2.CAP_V4L2)


def public_name(source: str) -> str:
    """For logs. Cameras take passwords in any part of a URL but its host, and in any property of a pipeline."""
    if " ! " in source:
        return source.split()[0]
    scheme, separator, rest = source.partition("://")
    return scheme + separator + re.split(r"[/?#]", rest.rpartition("@")[2])[0]


class LiveSource:
    """A thread reads as fast as frames come and keeps the last, so a slow network never falls behind.

    It gives up after `wait_s` without a frame. With None it never does, once a first frame has shown the source right.
    """

    def __init__(self, source: str, wait_s: Optional[float] = None) -> None:
        self._arguments, self._wait_s, self.name = capture_arguments(source), wait_s, public_name(source)
        self._changed = threading.Condition()
        self._newest: Optional[TimedImage] = None
        self._count, self._lost = 0, False
        self._frame_s = self._answer_s = 0.0  # when the last frame came, and when OpenCV last returned at all

    def __iter__(self) -> Iterator[TimedImage]:
        self._frame_s = time.monotonic()
        self._start_reader()
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._newest is not None, FIRST_PAUSE_S)
                    frame, self._newest = self._newest, None
                if frame is None:
                    self._watch()
                else:
                    yield frame
        finally:
            self._stop.set()
            self._reader.join(2)  # a CSI camera that is not released stays busy

    def _start_reader(self) -> None:
        self._stop, self._answer_s = threading.Event(), time.monotonic()
        self._reader = threading.Thread(target=self._read, args=(self._stop,), daemon=True)
        self._reader.start()

    def _watch(self) -> None:
        """The reader cannot keep time itself: on a pulled cable, OpenCV may never return."""
        now_s = time.monotonic()
        stuck = now_s - self._answer_s > STUCK_S
        if self._wait_s is None:
            over = not self._count and (stuck or not self._reader.is_alive())
        else:
            over = now_s - self._frame_s >= self._wait_s
        if over:
            raise UodError(f"{self.name}: gives no frames")
        if stuck:
            self._stop.set()
            self._say_lost()
            self._start_reader()

    def _read(self, stop: threading.Event) -> None:
        pause_s = FIRST_PAUSE_S
        while not stop.is_set():
            capture = cv2.VideoCapture(*self._arguments)  # type: ignore[arg-type]  # an index or a name
            while True:
                ok, image = capture.read()
                self._answer_s = time.monotonic()
                if not ok or stop.is_set():
                    break
                if self._lost:
                    say(f"{self.name}: connected after {self._answer_s - self._frame_s:.1f} s")
                with self._changed:
                    self._newest = TimedImage(image, self._count, time.time())
                    self._count, self._frame_s, self._lost = self._count + 1, self._answer_s, False
                    self._changed.notify()
                pause_s = FIRST_PAUSE_S
            capture.release()
            if stop.is_set() or (self._wait_s is None and not self._count):
                return
            self._say_lost()
            stop.wait(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    def _say_lost(self) -> None:
        if not self._lost:
            say(f"{self.name}: no frames; connecting again")
        self._lost = True
