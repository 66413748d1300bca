"""How a survey grows: memory on a video ten times as long, and 50 against 500 recordings with their report. Linux only.

    python benchmarks/survey_scale.py CLIP [--model MODEL] [--recordings 500]

CLIP is any underwater footage of a few seconds or more. Each of the many recordings is its first two seconds at 720p.
The report is opened in Chromium. It fails if memory grows by over a tenth with the length.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deploy_memory import repeat
from playwright.sync_api import sync_playwright

from uod_plugin.survey.settings import MODEL
from uod_plugin.video import VideoReader, VideoWriter

# The process reports its own peak: the one that its parent can ask for includes the parent's.
RUN = """
import atexit
from uod_plugin.cli.main import main
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
main()
"""


def measured(*arguments: object) -> tuple:
    """The seconds and the peak megabytes of `uod survey`."""
    began = time.perf_counter()
    command = [sys.executable, "-c", RUN, "survey", *map(str, arguments)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return time.perf_counter() - began, int(done.stdout.split()[-1]) * 1024 / 1e6


def cut(clip: Path, frames: int, fps: float, long_side: int, out: Path) -> Path:
    with VideoReader(clip) as video, VideoWriter(out, fps) as writer:
        for number, frame in enumerate(itertools.islice(video, frames)):
            writer.write(frame.scaled(long_side), number / fps)
    return out


def seconds_to_open(report: Path) -> float:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        page.goto(report.as_uri())
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--recordings", type=int, default=500)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        piece, brief = cut(args.clip, 60, 15, 1920, folder / "piece.mp4"), cut(args.clip, 6, 3, 1280, folder / "a.mp4")
        measured(brief, "--model", args.model, "--out", folder / "warm")  # exports the model
        print("| video | peak MB |\n|---|---|")
        peaks_mb = []
        for times in (5, 50):
            video = repeat(piece, times, folder / f"{times}.mp4")
            peaks_mb.append(measured(video, "--model", args.model, "--out", folder / f"long{times}")[1])
            print(f"| {4 * times} s of 1080p | {peaks_mb[-1]:.0f} |", flush=True)

        print("\n| recordings | survey | peak MB | report | opens in |\n" + "|---" * 5 + "|")
        for count in (args.recordings // 10, args.recordings):
            videos, out = folder / f"in{count}", folder / f"out{count}"
            videos.mkdir()
            for number in range(count):
                os.link(brief, videos / f"dive{number}.mp4")
            survey_s, peak_mb = measured(videos, "--model", args.model, "--out", out)
            report = out / "report.html"
            page = f"{report.stat().st_size / 1e6:.0f} MB | {seconds_to_open(report):.1f} s"
            print(f"| {count} | {survey_s:.0f} s | {peak_mb:.0f} | {page} |", flush=True)
    if peaks_mb[1] > 1.1 * peaks_mb[0]:
        sys.exit("memory grows with the length of the video")


if __name__ == "__main__":
    main()
