"""A survey of 1080p beside decoding every frame and beside stock `yolo track`, and a third of it beside the whole.

    python benchmarks/survey_speed.py ../shared/data [--seconds 30] [--mbps 12 45] [--cpu]

All are whole commands, start-up included. YOLO26n gets the same samples and input size. The third is cut from the
middle of a recording of `--long` seconds; `--long 3600` is the full 20 minutes of 60. It fails if the default model
is slower than stock, or its third takes over 40% of the whole; or if, with B-frames, `uod-fish.pt` takes longer than
decoding or is under twice as fast as stock.
"""

import argparse
import shutil
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from deploy_memory import repeat
from every_command import CLIP, DECODE
from whole_commands import Clock, untrained_checkpoint

from uod_plugin.models.loading import load_backend
from uod_plugin.survey.settings import FPS, MODEL
from uod_plugin.video import VideoReader

RATE, PIECE_FRAMES = Fraction(30000, 1001), 60
FAST = "uod-fish.pt"


def film(clip: Path, out: Path, mbps: float, b_frames: int) -> Path:
    """A piece to repeat, as H.264 with a key frame every second, and grain to fill the bit rate."""
    rng, size, height = np.random.default_rng(0), (1920, 1080), 1080
    grains = rng.integers(0, 4 + round(mbps / 3), (4, height + 32, size[0], 3), np.uint8)
    with VideoReader(clip) as video, av.open(str(out), "w") as container:
        options = dict.fromkeys(("b", "maxrate", "bufsize"), f"{mbps}M")
        options.update(preset="veryfast", g="30", bf=str(b_frames))
        stream = container.add_stream("libx264", rate=RATE, options=options)
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        for number, frame in zip(range(PIECE_FRAMES), video):
            image = cv2.add(cv2.resize(frame.to_image(), size), grains[number % 4, number // 4 % 32 :][:height])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode(None))
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--long", type=float, default=120)
    parser.add_argument("--mbps", type=float, nargs="+", default=(12, 45), help="a GoPro writes 45")
    parser.add_argument("--cpu", action="store_true", help="count CPU time")
    args = parser.parse_args()
    imgsz, missed = max(load_backend(MODEL).info.input_size((1080, 1920))), False

    with tempfile.TemporaryDirectory() as scratch:
        folder, clock = Path(scratch), Clock(Path(scratch), args.cpu)

        def survey(video: Path, *options: object, model: str = MODEL) -> float:
            shutil.rmtree(folder / "out", ignore_errors=True)
            return clock("uod", "survey", video, "--model", model, "--out", "out", "--fps", FPS, *options)

        def lasting(seconds: float, piece: Path) -> Path:
            return repeat(piece, max(round(seconds * RATE / PIECE_FRAMES), 1), folder / "video.mp4")

        untrained_checkpoint("yolo26n.yaml", folder / "stock.pt")
        kinds = [*((mbps, 3) for mbps in args.mbps), (args.mbps[-1], 0)]
        pieces = [film(args.data / CLIP, folder / f"{at}.mp4", *kind) for at, kind in enumerate(kinds)]
        for model in (MODEL, FAST):
            survey(pieces[0], model=model)  # makes the cached ONNX copy
        print(f"At {imgsz} px.\n\n| footage | model | survey, s | of decoding alone | times as fast as stock |")
        print("|---" * 5 + "|")
        for (mbps, b_frames), piece in zip(kinds, pieces):
            video = lasting(args.seconds, piece)
            track = f"source={video}", f"vid_stride={round(RATE / FPS)}", f"imgsz={imgsz}", "tracker=bytetrack.yaml"
            ours = {model: survey(video, model=model) for model in (MODEL, FAST)}
            decode_s = clock("python", "-c", DECODE, video, stock=True)
            stock_s = clock("yolo", "track", "model=stock.pt", "save=False", "device=cpu", *track, stock=True)
            name = f"{mbps:g} Mbit/s, {'with' if b_frames else 'no'} B-frames"
            for model, ours_s in ours.items():
                print(f"| {name} | `{model}` | {ours_s:.1f} | {ours_s / decode_s:.2f} | {stock_s / ours_s:.2f} |")
            missed |= ours[MODEL] > stock_s or (bool(b_frames) and ours[FAST] > min(decode_s, stock_s / 2))
        video = lasting(args.long, pieces[0])
        whole_s, third_s = survey(video), survey(video, "--start", args.long / 3, "--minutes", args.long / 180)
        print(f"\nOf {args.long:g} s, the middle third takes {third_s:.1f} s, {third_s / whole_s:.0%} of the whole.")
    if missed or third_s > 0.4 * whole_s:
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
