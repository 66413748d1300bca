"""Decodes a stream in a thread of its own: on a Jetson's hardware, or else in PyAV, or else in OpenCV."""

import functools
import heapq
import os
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, Callable, Deque, List, Optional, Tuple

import cv2

from . import matroska
from .addresses import JETSON_TO_BGR, has_gstreamer
from .frames import CodedFrame, LiveFrame

STALE_S = 0.5  # a decoder that is this far behind skips to the next key frame
MOST_WAITING = 600  # frames, for a stream that has few key frames

Deliver = Callable[[LiveFrame], None]


class Decoding:
    """`push` never waits, so that no packet is lost to a slow decoder. Frames go to `deliver`, from another thread."""

    def __init__(self, deliver: Deliver, say: Callable[[str], None]) -> None:
        self._deliver, self._say, self._in_hardware = deliver, say, has_jetson_decoder()
        self._waiting: Deque[Tuple[float, Optional[CodedFrame]]] = deque()
        self._changed, self._needs_key = threading.Condition(), False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def push(self, frame: CodedFrame) -> None:
        if not self._thread.is_alive():  # or the source would wait for ever, and never connect again
            raise OSError("the decoder has stopped")
        with self._changed:
            is_behind = self._waiting and time.monotonic() - self._waiting[0][0] > STALE_S
            if (frame.is_key and is_behind) or len(self._waiting) >= MOST_WAITING:
                self._waiting.clear()
                self._needs_key = True
            if frame.is_key or not self._needs_key:
                self._waiting.append((time.monotonic(), frame._replace(is_first=frame.is_first or self._needs_key)))
                self._needs_key = False
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._waiting.append((0.0, None))
            self._changed.notify()
        self._thread.join(5)

    def _run(self) -> None:
        decoder: Any = None
        known: Tuple[bytes, ...] = ()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                frame = self._waiting.popleft()[1]
            # OpenCV cannot follow a change of size, and no decoder should build on frames from before an outage.
            is_new = frame is None or frame.is_first or (frame.is_key and frame.format != known)
            if decoder and (is_new or decoder.is_broken or (frame and frame.is_key and decoder.may_be_out_of_step)):
                if self._in_hardware and decoder.is_broken and not decoder.has_worked:
                    self._say("the hardware decoder does not take this stream, so the CPU decodes it")
                    self._in_hardware = False
                decoder = decoder.close()
            if frame is None:
                return
            if not decoder and frame.is_key:
                decoder, known = self._open(frame), frame.format
            if decoder:
                decoder.push(frame)

    def _open(self, key: CodedFrame) -> Any:
        if find_spec("av") and not self._in_hardware:
            return _PyAvDecoder(key, self._deliver)
        return _OpenCvDecoder(key, self._deliver, self._in_hardware)


@functools.lru_cache(maxsize=1)
def has_jetson_decoder() -> bool:
    with suppress(OSError):
        asks = (["gst-inspect-1.0", "--exists", element] for element in ("nvv4l2decoder", "nvvidconv"))
        return has_gstreamer() and not any(subprocess.call(ask, stderr=subprocess.DEVNULL) for ask in asks)
    return False


def jetson_pipeline(key: CodedFrame, descriptor: int) -> str:
    return (
        f"fdsrc fd={descriptor} blocksize=65536 ! matroskademux ! {key.codec.name.lower()}parse ! nvv4l2decoder ! "
        f"{JETSON_TO_BGR} ! appsink sync=false max-buffers=2"
    )


def pipe_header(key: CodedFrame) -> bytes:
    """Without a stated rate, FFmpeg would hold frames back to measure it. The filler is what it reads to probe."""
    return matroska.header(key, key.time_s, None, frame_s=1 / 30) + matroska.filler(2048)


class _PyAvDecoder:
    is_broken = may_be_out_of_step = False

    def __init__(self, key: CodedFrame, deliver: Deliver) -> None:
        import av
        from av.video.reformatter import VideoReformatter

        self._av, self._deliver = av, deliver
        self._reformatter: Any = VideoReformatter()
        self._context: Any = av.CodecContext.create(key.codec.decoder, "r")
        self._context.thread_type = "SLICE"  # each thread that takes whole frames would delay them by one

    def push(self, frame: CodedFrame) -> None:
        packet = self._av.Packet(b"".join(b"\0\0\0\1" + unit for unit in frame.units))
        packet.pts = round(frame.time_s * 1e6) * 2 + frame.is_damaged  # all that follows a frame through reordering
        self._decode(packet)

    def close(self) -> None:
        self._decode(None)

    def _decode(self, packet: Any) -> None:
        with suppress(self._av.FFmpegError):  # what a lost packet leaves may be beyond decoding
            for decoded in self._context.decode(packet):
                if decoded.pts is not None:
                    convert = functools.partial(self._convert, decoded)
                    self._deliver(LiveFrame(convert, decoded.pts // 2 / 1e6, bool(decoded.pts % 2)))

    def _convert(self, decoded: Any) -> Any:
        # PyAV 12 heeds the source's colour standard only when the target's differs.
        return self._reformatter.reformat(decoded, format="bgr24", dst_colorspace="ITU601").to_ndarray()


class _OpenCvDecoder:
    """OpenCV reads only files, so it gets one through a pipe. Its frames are matched to their times by order."""

    def __init__(self, key: CodedFrame, deliver: Deliver, in_hardware: bool) -> None:
        self._deliver, self._start_s, self.may_be_out_of_step = deliver, key.time_s - 1, False
        self._due: List[Tuple[float, bool]] = []
        self._lock, self.is_broken, self.has_worked = threading.Lock(), False, False
        out, into = os.pipe()
        self._pipe = open(into, "wb")  # noqa: SIM115
        source = (jetson_pipeline(key, out), cv2.CAP_GSTREAMER) if in_hardware else (f"pipe:{out}", cv2.CAP_FFMPEG)
        self._thread = threading.Thread(target=self._read, args=(source, out), daemon=True)
        self._thread.start()
        self._write(pipe_header(key))

    def push(self, frame: CodedFrame) -> None:
        with self._lock:
            heapq.heappush(self._due, (frame.time_s, frame.is_damaged))
        self.may_be_out_of_step |= frame.is_damaged  # one that cannot be decoded leaves its time to the next
        self._write(matroska.cluster(matroska.frame_data(frame), frame.time_s - self._start_s, frame.is_key))

    def close(self) -> None:
        with suppress(OSError):
            self._pipe.close()
        self._thread.join(2)

    def _write(self, data: bytes) -> None:
        with suppress(OSError):  # the reader has ended, and says so
            self._pipe.write(data)
            self._pipe.flush()

    def _read(self, source: Tuple[str, int], descriptor: int) -> None:
        capture = cv2.VideoCapture(*source)
        try:
            while True:
                ok, image = capture.read()
                if not ok:
                    break
                with self._lock:
                    due = heapq.heappop(self._due) if self._due else None
                if due:
                    self.has_worked = True
                    self._deliver(LiveFrame.of(image, *due))
        finally:
            self.is_broken = True
            capture.release()
            os.close(descriptor)
