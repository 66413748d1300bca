"""The runner's memory over a long dive, with tracks, a line, a viewer and a recording.

    python benchmarks/live_memory.py CLIP [--frames 100000]

CLIP is footage with fish. It is scaled to 128 px and sent as fast as the runner takes it, so that an hour's frames pass
in minutes. It fails if memory grows by 5 MB or more after the first tenth of the frames.
"""

import argparse
import itertools
import json
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import psutil
from live_latency import LOOP, PORT, VIEW_PORT, VIEWER, Sender, rtp_frames

from uod_plugin.deploy.bundle import write_bundle
from uod_plugin.video import VideoReader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--frames", type=int, default=100_000)
    args = parser.parse_args()

    with VideoReader(args.clip) as video:
        pictures = [cv2.resize(frame.image, (128, 64)) for frame in itertools.islice(itertools.cycle(video), LOOP)]
    sender, sizes_mb, viewer, count = Sender(rtp_frames(pictures)), [], None, 0
    with tempfile.TemporaryDirectory() as scratch:
        write_bundle("uod-fish.pt", "nano", f"{scratch}/fish", camera=(64, 128), imgsz=128)
        command = [
            sys.executable,
            f"{scratch}/fish/run.py",
            f"udp://127.0.0.1:{PORT}",
            "--threads",
            "1",
            "--conf",
            "0.02",
        ]
        command += ["--line", "0.5,0,0.5,1", "--view", str(VIEW_PORT), "--record", f"{scratch}/dive.mkv"]
        print("| frames | MB | animals so far |\n|---|---|---|")
        with subprocess.Popen(command, stdout=subprocess.PIPE) as runner:
            try:
                while count < args.frames and runner.poll() is None:
                    sender.send(time.time())
                    if select.select([runner.stdout], [], [], 0.1)[0]:
                        line, count = runner.stdout.readline(), count + 1
                        viewer = viewer or subprocess.Popen([sys.executable, "-c", VIEWER])
                        if not count % (args.frames // 10):
                            sizes_mb.append(psutil.Process(runner.pid).memory_info().rss / 1e6)
                            total = sum(counts["total"] for counts in json.loads(line)["counts"].values())
                            print(f"| {count} | {sizes_mb[-1]:.1f} | {total} |", flush=True)
            finally:
                runner.kill()
    if len(sizes_mb) < 10 or max(sizes_mb) - sizes_mb[0] >= 5:
        sys.exit("memory grows, or the runner stopped")


if __name__ == "__main__":
    main()
