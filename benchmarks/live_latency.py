"""From a live frame's arrival to its boxes, at 1080p and 30 frames a second, beside stock `yolo track` with YOLO26n.

    python benchmarks/live_latency.py CLIP [--imgsz 640] [--seconds 12]

CLIP is any underwater footage. It is sent as H.264 over RTP at 10 Mbit/s on the loopback address, as a BlueROV2 sends.
A frame arrives when its last packet is sent, and has its boxes when this program reads its line. All models compute in
FP32 on the CPU, and YOLO26n is untrained, so it has no boxes to track, which favours it. Stock Ultralytics cannot open
an RTP port, so it gets an SDP file through OpenCV's options.

The rate stops at 30, so the cost of tracking and a viewer is also given in CPU time for each frame. The benchmark fails
unless the runner takes at most half of stock's time, in the median and the 99th percentile, and that cost is under 15%.
"""

import argparse
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

from uod_plugin.video import VideoReader

FPS, LOOP, WARM_UP = 30, 60, 100  # frames; by then a motion model's background has its full depth
PORT, VIEW_PORT = 25600, 28080
# Each frame shows its place in the loop in six squares, since stock results do not say which frame they are of.
TRACK = """
import sys
from ultralytics import YOLO
for result in YOLO(sys.argv[1]).track(sys.argv[2], imgsz=int(sys.argv[3]), stream=True, verbose=False, device="cpu"):
    print('{"shown": %d}' % sum(int(result.orig_img[16, 32 * n + 16, 1] > 127) << n for n in range(6)), flush=True)
"""
VIEWER = f"""
import socket
viewer = socket.create_connection(("127.0.0.1", {VIEW_PORT}))
viewer.sendall(b"GET /video.mjpg HTTP/1.0\\r\\n\\r\\n")
while viewer.recv(1 << 20): pass
"""


class Packets(list):
    write = list.append


def rtp_frames(pictures: list, **encoding: str) -> list:
    """Each picture's packets, from FFmpeg's RTP muxer."""
    packets, frames = Packets(), [[]]
    with av.open(packets, "w", "rtp", options={"packetsize": "1400", "rtpflags": "skip_rtcp"}, buffer_size=1400) as out:
        stream = out.add_stream("libx264", FPS, {"preset": "veryfast", "tune": "zerolatency", "g": "30", **encoding})
        stream.height, stream.width = pictures[0].shape[:2]
        stream.codec_context.thread_count = 1  # one slice a frame, as from a camera
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
            frame.pts, frame.time_base = number, Fraction(1, FPS)
            out.mux(stream.encode(frame))
    for packet in packets:
        frames[-1].append(bytes(packet))
        frames += [[]] * (packet[1] >> 7)
    return frames[:-1]


class Sender:
    """Sends frames in a loop, with sequence numbers and stamps that go on."""

    def __init__(self, frames: list) -> None:
        self._frames, self._sequence = itertools.cycle(frames), itertools.count()
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))

    def send(self, time_s: float) -> None:
        stamp = (round(time_s * 90000) % 2**32).to_bytes(4, "big")
        for packet in next(self._frames):
            sequence = (next(self._sequence) % 2**16).to_bytes(2, "big")
            self._socket.sendto(packet[:2] + sequence + stamp + packet[8:], ("127.0.0.1", PORT))


def footage(clip: Path) -> list:
    rng, pictures = np.random.default_rng(0), []
    with VideoReader(clip) as video:
        for number, frame in enumerate(itertools.islice(itertools.cycle(video), LOOP)):
            pictures.append(cv2.add(cv2.resize(frame.image, (1920, 1080)), rng.integers(0, 8, (1080, 1920, 3), "u1")))
            pictures[-1][:32, :192] = np.repeat([255 * (number >> bit & 1) for bit in range(6)], 32)[:, None]
    return rtp_frames(pictures, b="10M", maxrate="10M", bufsize="5M")


def measure(command: list, frames: list, seconds: float, environment: dict, has_viewer: bool = False) -> tuple:
    """The median and 99th percentile in ms, results a second, and CPU ms for each."""
    sent_s, over, sender = [], threading.Event(), Sender(frames)

    def send() -> None:
        start_s = time.time()
        while not over.wait(max(start_s + len(sent_s) / FPS - time.time(), 0)):
            sender.send(len(sent_s) / FPS)
            sent_s.append(time.time())

    delays_s, viewer, first, warm_s = [], None, None, 0
    options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(list(map(str, command)), **options) as process:
        thread, meter = threading.Thread(target=send), psutil.Process(process.pid)
        thread.start()
        try:
            for line in filter(lambda line: line.startswith("{"), process.stdout):
                now_s, result = time.time(), json.loads(line)
                if has_viewer and not viewer:
                    viewer = subprocess.Popen([sys.executable, "-c", VIEWER])
                warm_s = warm_s or now_s + WARM_UP / FPS
                if "shown" in result:
                    number = len(sent_s) - 1 - (len(sent_s) - 1 - result["shown"]) % LOOP
                else:  # the runner's own time for a frame is that of its arrival, to well within half a frame
                    number = np.abs(np.array(sent_s) - result["time_s"]).argmin()
                if now_s > warm_s:
                    first = first or (now_s, sum(meter.cpu_times()[:2]))
                    delays_s.append(now_s - sent_s[number])
                    if now_s > first[0] + seconds:
                        break
            else:
                sys.exit(f"failed: {command}")
            cpu_s, results = sum(meter.cpu_times()[:2]) - first[1], len(delays_s) - 1
        finally:
            over.set()
            thread.join()
            process.kill()
            if viewer:
                viewer.wait()
    return (*np.percentile(delays_s, (50, 99)) * 1000, results / (now_s - first[0]), 1000 * cpu_s / results)


def main() -> None:
    from whole_commands import Clock, untrained_checkpoint

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--python", default=sys.executable, help="the runner's")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder, frames, url = Path(scratch), footage(args.clip), f"udp://127.0.0.1:{PORT}"
        size = "--camera", "1920x1080", "--imgsz", args.imgsz
        Clock(folder, False)("uod", "jetson", "uod-fish.pt", "--board", "nano", *size, "--out", "fish")
        stock, runner = (
            untrained_checkpoint("yolo26n.yaml", folder / "stock.pt"),
            [args.python, folder / "fish/run.py", url],
        )
        (folder / "rov.sdp").write_text(f"v=0\nc=IN IP4 127.0.0.1\nm=video {PORT} RTP/AVP 96\na=rtpmap:96 H264/90000\n")
        (folder / "rov.streams").write_text(str(folder / "rov.sdp"))
        ours = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        ours.update(YOLO_OFFLINE="true", XDG_CACHE_HOME=scratch)
        receiver = "protocol_whitelist;file,udp,rtp|localaddr;127.0.0.1|buffer_size;4194304"
        theirs = {**ours, "UOD_PLUGIN": "0", "OPENCV_FFMPEG_CAPTURE_OPTIONS": receiver}
        track = [sys.executable, "-c", TRACK]
        runs = {
            "stock `yolo track`, YOLO26n": ([*track, stock, folder / "rov.streams", args.imgsz], theirs),
            "`yolo track`, `uod-fish.pt`": ([*track, "uod-fish.pt", url, args.imgsz], ours),
            "`run.py`": (runner, ours),
            "`run.py --track --view`, one viewer": ([*runner, "--track", "--view", VIEW_PORT], ours, True),
        }
        print(f"| at {args.imgsz} px | median, ms | 99th percentile, ms | frames a second | CPU ms a frame |")
        print("|---" * 5 + "|")
        rows = []
        for name, (command, *how) in runs.items():
            rows.append(measure(command, frames, args.seconds, *how))
            print("| {} | {:.0f} | {:.0f} | {:.1f} | {:.1f} |".format(name, *rows[-1]), flush=True)
    theirs, _, plain, full = rows
    costs = 1 - full[2] / plain[2], 1 - plain[3] / full[3]
    print("\nTracking and one viewer cost {:.0%} of the rate, and {:.0%} of the CPU time.".format(*costs))
    if max(full[0] / theirs[0], full[1] / theirs[1]) > 0.5 or max(costs) >= 0.15:
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
