"""The peak memory of a survey of 5.3K video, which fails from 1 GB on. Linux only.

    python benchmarks/survey_memory.py ../shared/data [--samples 120]

Every frame is a sample, at the default rate, since it is the samples that wait in memory for their background.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import av
from deploy_memory import repeat
from survey_scale import measured

from uod_plugin.survey.settings import FPS, MODEL
from uod_plugin.video import VideoReader

PIECE_FRAMES = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--samples", type=int, default=120)
    parser.add_argument("--pixels", nargs="+", default=("yuv420p", "yuv420p10le"))
    args = parser.parse_args()
    clip, peaks_mb = min(args.data.glob("brackish/dataset/videos/*.mp4")), []

    with tempfile.TemporaryDirectory() as scratch:
        measured(clip, "--model", args.model, "--out", Path(scratch, "warm"), "--fps", 0.2)  # exports the model
        for pixels in args.pixels:
            piece = Path(scratch, "piece.mp4")
            with VideoReader(clip) as video, av.open(str(piece), "w") as container:
                stream = container.add_stream("libx264", rate=round(FPS), options={"preset": "superfast"})
                stream.width, stream.height, stream.pix_fmt = 5312, 2988, pixels
                for frame in itertools.islice(video, PIECE_FRAMES):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.image, format="bgr24")))
                container.mux(stream.encode(None))
            large = repeat(piece, args.samples // PIECE_FRAMES, Path(scratch, "large.mp4"))
            peaks_mb.append(measured(large, "--model", args.model, "--out", Path(scratch, pixels))[1])
            print(f"5312×2988 {pixels}: {peaks_mb[-1]:.0f} MB", flush=True)
    if max(peaks_mb) >= 1000:
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
