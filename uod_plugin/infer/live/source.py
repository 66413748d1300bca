"""A camera or a stream: always its newest frame, and a new connection whenever it breaks."""

import errno
import threading
import time
from collections import deque
from contextlib import closing
from pathlib import Path
from typing import Callable, Deque, Generator, Iterator, Optional

import cv2

from ...common.errors import UodError
from ...common.text import to_stderr
from . import udp
from .addresses import capture_arguments, is_sdp, public_name
from .decoding import Decoding
from .frames import LiveFrame
from .recorder import Recorder
from .rtp import Packet, Receiver
from .rtsp import RtspSession
from .sdp import Description, OtherFormat

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 1.0
SILENT_S = 3.0  # without a frame, before the user is told
STUCK_S = 40.0  # longer than FFmpeg's own time-out of 30 s, where it has one
_ADVICE = {
    errno.EADDRINUSE: "another program listens on this port; have the camera send a second stream to another",
    errno.EADDRNOTAVAIL: "the address must be this computer's and not the camera's; 0.0.0.0 stands for all of its own",
}


class LiveSource:
    """Iterate for `LiveFrame`s. A thread reads as fast as they come and keeps the last `kept`, so none grows stale.

    It gives up after `wait_s` without a frame. With None it never does, once a first frame has shown the source right;
    and on a UDP port it waits for that frame too. `say` hears of outages.
    """

    def __init__(
        self,
        source: str,
        wait_s: Optional[float] = None,
        *,
        recorder: Optional[Recorder] = None,
        kept: int = 1,
        say: Callable[[str], None] = to_stderr,
    ) -> None:
        self._source, self._wait_s, self._recorder, self._say = source, wait_s, recorder, say
        self.name, scheme = public_name(source), source.partition("://")[0].lower()
        self._port = udp.from_file(Path(source)) if is_sdp(source) else None
        if scheme in ("udp", "rtp"):
            self._port = udp.from_url(source)
        self._is_rtsp, self._arguments = scheme == "rtsp", capture_arguments(source)
        self._changed = threading.Condition()
        self._frames: Deque[LiveFrame] = deque(maxlen=kept)
        self._count, self._is_lost, self._has_ended, self._cause, self._loss = 0, False, False, "", ""
        self._frame_s = self._answer_s = 0.0  # when the last frame came, and when the reader last showed life

    def __iter__(self) -> Generator[LiveFrame, None, None]:
        self._frame_s = time.monotonic()
        self._start_reader()
        try:
            while self._frames or not self._has_ended:
                with self._changed:
                    self._changed.wait_for(lambda: self._frames, FIRST_PAUSE_S)
                    frame = self._frames.popleft() if self._frames else None
                    self._changed.notify()
                if frame:
                    yield frame
                elif not self._has_ended:
                    self._watch()
            if self._loss:
                raise UodError(f"{self.name}: {self._loss}")
        finally:
            self._stop.set()
            self._reader.join(5)  # a CSI camera that is not released stays busy

    def _start_reader(self) -> None:
        self._stop, self._answer_s = threading.Event(), time.monotonic()
        self._reader = threading.Thread(target=self._read, args=(self._stop,), daemon=True)
        self._reader.start()

    def _watch(self) -> None:
        """The reader cannot keep time itself: on a pulled cable, OpenCV may never return."""
        silent_s, is_stuck = time.monotonic() - self._frame_s, time.monotonic() - self._answer_s > STUCK_S
        is_over = is_stuck and not self._count if self._wait_s is None else silent_s >= self._wait_s
        if is_over or not (self._reader.is_alive() or self._frames or self._has_ended):
            raise UodError(f"{self.name}: gives no frames" + (self._cause and f": {self._cause}"))
        if silent_s > SILENT_S and self._cause:
            self._say_lost("waiting")
        if is_stuck:
            self._stop.set()
            self._say_lost("connecting again")
            self._start_reader()

    def _read(self, stop: threading.Event) -> None:
        pause_s = FIRST_PAUSE_S
        while not stop.is_set():
            count = self._count
            try:
                self._connect(stop)
            except OtherFormat:
                self._port, self._is_rtsp, self._cause = None, False, ""
                continue
            except (OSError, UnicodeError) as error:
                self._cause = _ADVICE.get(getattr(error, "errno", 0)) or getattr(error, "strerror", "") or str(error)
            self._answer_s = time.monotonic()
            if stop.is_set() or self._has_ended or (self._wait_s is None and not self._count):
                return
            self._say_lost("connecting again")
            pause_s = FIRST_PAUSE_S if self._count > count else min(2 * pause_s, LONGEST_PAUSE_S)
            stop.wait(pause_s)

    def _connect(self, stop: threading.Event) -> None:
        if self._port:
            self._receive(udp.udp_packets(self._port), self._port, stop)
        elif self._is_rtsp:
            with RtspSession(self._source) as session:
                self._receive(session.packets(), session.description, stop)
        else:
            self._capture(stop)

    def _receive(self, packets: Iterator[Optional[Packet]], description: Description, stop: threading.Event) -> None:
        receiver = Receiver(description)
        with closing(Decoding(self._deliver, self._say)) as decoding, closing(packets):  # type: ignore[type-var]
            for packet in packets:
                if stop.is_set():
                    return
                for coded in receiver.push(packet) if packet else ():
                    if self._recorder:
                        self._recorder.add_coded(coded)
                    decoding.push(coded)
                self._answer_s, self._cause = time.monotonic(), receiver.waits_for

    def _capture(self, stop: threading.Event) -> None:
        capture = cv2.VideoCapture(*self._arguments)  # type: ignore[arg-type]  # an index or a name
        # A server may hold a finished video. That is read once, with every frame, and with times at its own rate.
        stated = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)) if self._source.lower().startswith("http") else 0
        is_finished, start_s, fps, read = stated > 1, time.time(), capture.get(cv2.CAP_PROP_FPS) or 25, 0
        while True:
            ok, image = capture.read()
            self._answer_s, time_s = time.monotonic(), start_s + read / fps if is_finished else time.time()
            if not ok or stop.is_set():
                break
            if self._recorder:
                self._recorder.add_image(image, time_s, wait=is_finished)
            self._deliver(LiveFrame.of(image, time_s))
            read += 1
            is_finished &= read < stated + fps  # a camera may state the length of its first fragment
            with self._changed:
                while is_finished and self._frames and not stop.is_set():
                    self._changed.wait(FIRST_PAUSE_S)
        capture.release()
        if is_finished and read < stated - fps / 4:  # the count may be reckoned from the length of the sound
            self._loss = f"only {read} of its {stated} frames could be read"
        self._has_ended = is_finished

    def _deliver(self, frame: LiveFrame) -> None:
        if self._is_lost:
            self._say(f"{self.name}: connected after {time.monotonic() - self._frame_s:.1f} s")
        with self._changed:
            frame.index = self._count
            self._count, self._frame_s, self._is_lost = self._count + 1, time.monotonic(), False
            self._frames.append(frame)
            self._changed.notify()

    def _say_lost(self, action: str) -> None:
        if not self._is_lost:
            self._say(f"{self.name}: {self._cause or 'no frames'}; {action}")
        self._is_lost = True
