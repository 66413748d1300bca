"""Real RTP senders and an RTSP server on the loopback address, and footage whose frames show their own numbers."""

import random
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

FPS, KEY_EVERY, LOOP, BITS = 30, 15, 60, 6
SYSTEM_PYTHON = "/usr/bin/python3"


def numbered(picture, number):
    """With `number` in black and white squares along its top."""
    picture = picture.copy()
    bits = np.uint8([number >> bit & 1 for bit in range(BITS)]) * 255
    picture[:16, : 16 * BITS] = np.repeat(bits, 16)[None, :, None]
    return picture


def number_of(picture):
    return sum(int(picture[8, 16 * bit + 8, 1] > 127) << bit for bit in range(BITS))


def film(path, codec, parts, b_frames=0):
    """A transport stream. Each part is `LOOP` pictures, and how often they are played."""
    with av.open(str(path), "w") as container:
        stream, start = container.add_stream({"h264": "libx264", "h265": "libx265"}[codec], rate=FPS), 0
        stream.height, stream.width = parts[0][0][0].shape[:2]
        for pictures, times in parts:
            encoder = av.CodecContext.create(stream.codec_context.name, "w")
            (encoder.height, encoder.width), encoder.pix_fmt = pictures[0].shape[:2], "yuv420p"
            encoder.time_base, encoder.framerate, encoder.thread_count = Fraction(1, FPS), Fraction(FPS), 1
            settings = f"keyint={KEY_EVERY}:scenecut=0:open-gop=0:bframes={b_frames}:b-adapt=0:repeat-headers=1"
            quiet = ":log-level=none" if codec == "h265" else ""
            encoder.options = {"preset": "ultrafast", "crf": "20", f"x{codec[1:]}-params": settings + quiet}
            stream.codec_context.options = encoder.options
            frames = [av.VideoFrame.from_ndarray(numbered(one, n), format="bgr24") for n, one in enumerate(pictures)]
            for number, frame in enumerate(frames):
                frame.pts = number
            packets = [packet for frame in (*frames, None) for packet in encoder.encode(frame)]
            for _ in range(times):
                for packet in packets:
                    copy = av.Packet(bytes(packet))
                    copy.pts, copy.dts, copy.time_base = packet.pts + start, packet.dts + start, encoder.time_base
                    copy.stream, copy.is_keyframe = stream, packet.is_keyframe
                    container.mux(copy)
                start += LOOP
    return path


def free_port(kind=socket.SOCK_DGRAM):
    """Below the ports that the system hands out, so that nothing takes it while its owner is down."""
    while True:
        with socket.socket(type=kind) as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 2 * random.SystemRandom().randrange(11000, 16000)))
            return probe.getsockname()[1]


def wait_for(condition, limit_s=120):
    deadline_s = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.05)
    return result


@contextmanager
def running(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options) as process:
        watchdog = threading.Timer(150, process.kill)  # or a test that waits for its output could hang
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def sending(sender, file, port, codec="h264"):
    """In small packets, so that even small frames are split."""
    if sender == "ffmpeg":
        target = f"rtp://127.0.0.1:{port}?localaddr=127.0.0.1&pkt_size=400&rtcpport={port}"
        command = "ffmpeg", "-v", "error", "-re", "-i", file, "-c", "copy", "-f", "rtp", target
    else:
        rest = f"! tsdemux ! {codec}parse ! rtp{codec}pay config-interval=-1 mtu=400 ! udpsink port={port}"
        command = "gst-launch-1.0", "filesrc", f"location={file}", *rest.split(), "host=127.0.0.1"
        command += ("bind-address=127.0.0.1",)
    return running(*command, stdout=subprocess.DEVNULL)


@contextmanager
def rtsp_camera(file, port, codec="h264", transport="TCP"):
    """Gives its process, which has a `url`."""
    command = SYSTEM_PYTHON, "-I", Path(__file__).with_name("rtsp_camera.py"), file, codec, port, transport
    with running(*command, stdout=subprocess.PIPE) as camera:
        if not camera.stdout.readline():
            pytest.skip("needs python3-gi and gir1.2-gst-rtsp-server-1.0")
        camera.url = f"rtsp://diver:se%2Fcret@127.0.0.1:{port}/video"
        yield camera


@contextmanager
def tether(port, loss):
    """Gives a port whose packets go on to `port`. `loss` says which share of a frame's to drop, by its number."""
    over, chance = threading.Event(), random.Random(0)

    def relay():
        frame = 0
        while not over.is_set():
            with suppress(socket.timeout):
                packet = link.recv(2048)
                if chance.random() >= loss(frame):
                    link.sendto(packet, ("127.0.0.1", port))
                frame += packet[1] == 0x80 | 96

    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        link.bind(("127.0.0.1", 0))
        link.settimeout(0.1)
        thread = threading.Thread(target=relay)
        thread.start()
        try:
            yield link.getsockname()[1]
        finally:
            over.set()
            thread.join()
