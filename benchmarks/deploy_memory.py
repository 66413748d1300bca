"""The runner's peak memory on a video, and on the same video ten times over. Linux only.

    python benchmarks/deploy_memory.py FOLDER VIDEO [--python PYTHON ...]

FOLDER comes from `uod jetson`. It fails if a peak is 300 MB or more, or grows by over 20 MB: two runs of one
video differ by up to two 1080p frames, with the timing of the threads.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import av

LIMIT_MB, GROWTH_MB = 300, 20
# The process reports its own peak: the one that its parent can ask for includes the parent's.
RUN_AND_REPORT = (
    "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__');"
    "print(sys.version.split()[0], open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
)


def repeat(video: Path, times: int, out: Path) -> Path:
    """Copy the packets, without decoding."""
    with av.open(str(out), "w") as target:
        stream, shift = None, 0
        for _ in range(times):
            with av.open(str(video)) as source:
                original = source.streams.video[0]
                stream = stream or target.add_stream_from_template(original)
                for packet in source.demux(original):
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        target.mux(packet)
                shift += original.duration
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("video", type=Path)
    parser.add_argument("--python", nargs="+", default=[sys.executable])
    args = parser.parse_args()

    failed = False
    print("| Python | frames | peak MB | frames | peak MB |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        videos = args.video, repeat(args.video, 10, Path(scratch, "long.mp4"))
        for python in args.python:
            peaks_mb, cells = [], []
            for video in videos:
                command = [python, "-c", RUN_AND_REPORT, args.folder / "run.py", video, "--backend", "onnx"]
                *frames, last = subprocess.run(
                    command, check=True, stdout=subprocess.PIPE, text=True
                ).stdout.splitlines()
                version, peak_kib = last.split()
                peaks_mb.append(int(peak_kib) * 1024 / 1e6)
                cells += [str(len(frames)), f"{peaks_mb[-1]:.0f}"]
            print(f"| {version} | {' | '.join(cells)} |", flush=True)
            failed |= max(peaks_mb) >= LIMIT_MB or peaks_mb[1] > peaks_mb[0] + GROWTH_MB
    if failed:
        sys.exit(f"memory grows, or reaches {LIMIT_MB} MB")


if __name__ == "__main__":
    main()
