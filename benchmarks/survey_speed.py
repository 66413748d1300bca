"""The wall time of `uod survey` against that of decoding alone, on 1080p H.264 at a camera's bit rate.

    python benchmarks/survey_speed.py CLIP [--minutes 3] [--mbps 45] [--model MODEL]

CLIP is any underwater footage. It is encoded again at 30 frames a second, with grain to fill the bit rate (45 Mbit/s
is a GoPro's at 1080p30), and repeated. Both sides are whole processes on all cores. Decoding alone is a bare PyAV loop
that converts no pixels. The first survey also exports the model. It fails if later ones take over 1.3 times as long.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
from deploy_memory import repeat

from uod_plugin.survey.settings import MODEL
from uod_plugin.video import VideoReader

FPS, PIECE_S, LIMIT = 30, 4, 1.3
DECODE = """
import av, sys
with av.open(sys.argv[1]) as container:
    container.streams.video[0].thread_type = "AUTO"
    for frame in container.decode(video=0):
        pass
"""


def camera_piece(clip: Path, mbps: float, out: Path) -> Path:
    rng = np.random.default_rng(0)
    with VideoReader(clip) as video, av.open(str(out), "w") as container:
        rate = {"b": f"{mbps}M", "maxrate": f"{mbps}M", "bufsize": f"{mbps}M"}
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "veryfast", "g": str(FPS), **rate})
        stream.width, stream.height, stream.pix_fmt = 1920, 1080, "yuv420p"
        for frame in itertools.islice(itertools.cycle(video), FPS * PIECE_S):
            grain = rng.integers(0, 8, (1080, 1920, 3), np.uint8)
            picture = cv2.add(cv2.resize(frame.image, (1920, 1080)), grain)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="bgr24")))
        container.mux(stream.encode(None))
    return out


def seconds(*command: object, cache: Path) -> float:
    began = time.perf_counter()
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, env=environment)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--mbps", type=float, default=45)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder, pieces = Path(scratch), max(round(args.minutes * 60 / PIECE_S), 1)
        video = repeat(camera_piece(args.clip, args.mbps, folder / "piece.mp4"), pieces, folder / "dive.mp4")
        mbps = video.stat().st_size * 8 / 1e6 / (pieces * PIECE_S)
        command = Path(sys.executable).with_name("uod"), "survey", video, "--model", args.model, "--out"
        first_s = seconds(*command, folder / "first", cache=folder)
        pairs = [
            (
                seconds(sys.executable, "-c", DECODE, video, cache=folder),
                seconds(*command, folder / f"{run}", cache=folder),
            )
            for run in range(args.repeats)
        ]
    decode_s, survey_s = map(statistics.median, zip(*pairs))
    print("| video | decoding alone | survey | first survey with a model |\n|---|---|---|---|")
    surveys = " | ".join(f"{time_s:.1f} s, {time_s / decode_s:.2f}×" for time_s in (survey_s, first_s))
    print(f"| {pieces * PIECE_S} s at {mbps:.0f} Mbit/s | {decode_s:.1f} s | {surveys} |")
    if survey_s > LIMIT * decode_s:
        sys.exit(f"the survey takes over {LIMIT} times as long as decoding")


if __name__ == "__main__":
    main()
