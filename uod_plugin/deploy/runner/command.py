"""The runner's two commands. `home` is the folder from `uod jetson`, or None where the package is installed."""

import argparse
import signal
import sys
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Callable, Iterable, Iterator, Optional, Tuple, Union

import cv2

from ...common.cores import core_count
from ...common.errors import UodError
from ...infer import Backend, Detector, ModelInfo, TimedImage, open_backend
from ...infer.letterbox import rounded_up
from ...motion.background import LOOK_AHEAD, MAX_LOOK_AHEAD
from .folder import Folder
from .live import LiveSource, is_live
from .output import as_line, opened, say
from .selftest import open_tested
from .video_file import VideoFile

MAX_WORKERS = 4  # each holds a set of activations


def run(home: Optional[Path]) -> None:
    parser = _parser("Write each frame's boxes as a line of JSON.", home)
    parser.add_argument(
        "source", help="a video or photo, a camera (0, /dev/video0, csi:0), a URL or a GStreamer pipeline"
    )
    parser.add_argument("--out", type=Path, help="a .jsonl file (default: standard output)")
    parser.add_argument("--conf", type=_within(float, 0, 1), help="the lowest score (the model's own, as in `yolo`)")
    parser.add_argument("--iou", type=_within(float, 0, 1), help="the most overlap (the model's own, as in `yolo`)")
    parser.add_argument("--imgsz", type=_within(int, 32, 4096), help="the input's long side, for a dynamic export")
    parser.add_argument("--frames", type=_within(int, 1, sys.maxsize), help="stop after this many")
    parser.add_argument("--threads", type=_within(int, 1, 1024), default=core_count(), help="CPU threads (%(default)s)")
    parser.add_argument("--wait", type=_within(float, 0, float("inf")), help="seconds to wait for a live source")
    motion = parser.add_mutually_exclusive_group()
    motion.add_argument(
        "--look-ahead",
        type=_within(int, 0, MAX_LOOK_AHEAD),
        help=f"later frames in a motion model's background ({LOOK_AHEAD} in a file, 0 from a live source)",
    )
    motion.add_argument("--no-motion", action="store_true", help="give a motion model no background")
    with _short_errors():
        _run(home, parser.parse_args())


def test(home: Path) -> None:
    args = _parser("Compare this board's boxes with those recorded at export.", home).parse_args()
    with _short_errors():
        _load(home, args, 1, core_count())


def share_out(threads: int) -> Tuple[int, int]:
    """Workers, and threads for each. A small network gains more from several frames at once than from threads."""
    workers = min(threads, MAX_WORKERS)
    return workers, threads // workers


def _run(home: Optional[Path], args: argparse.Namespace) -> None:
    cv2.setNumThreads(0)  # its images are small, and its pool would spin on cores that the network needs
    live = is_live(args.source) and not Path(args.source[:200]).is_file()
    source: Union[LiveSource, VideoFile]
    if live and args.look_ahead:
        raise UodError("--look-ahead: a live source has no later frames")
    look_ahead = 0 if live else LOOK_AHEAD if args.look_ahead is None else args.look_ahead
    source = LiveSource(args.source, args.wait) if live else VideoFile(Path(args.source), args.threads)
    backend = _load(home, args, *((1, args.threads) if live else share_out(args.threads)))
    detector = Detector(
        backend, conf=args.conf, iou=args.iou, imgsz=args.imgsz, motion=not args.no_motion, look_ahead=look_ahead
    )
    count, start_s = 0, time.monotonic()
    with opened(args.out, live) as out:
        for found in detector.run(_with_advice(islice(source, args.frames), backend.info)):
            out.write(as_line(found, backend.info.names))
            out.flush()
            count += 1
    say(f"{count} frames, {count / (time.monotonic() - start_s):.1f} a second")
    if isinstance(source, VideoFile) and source.losses:
        raise UodError(f"{source.path}: {'; '.join(source.losses)}. All that could be read was processed.")


def _with_advice(frames: Iterable[TimedImage], info: ModelInfo) -> Iterator[TimedImage]:
    for count, frame in enumerate(frames):
        if not count:
            (height, width), (scaled, canvas) = frame.image.shape[:2], info.layout(frame.image.shape)
            if rounded_up(scaled, info.stride) != canvas:
                say(
                    f"note: the input is {canvas[1]}x{canvas[0]} and the frames are {width}x{height}, so they get more "
                    "padding than in `yolo predict`. An export in the frames' shape gives its boxes, in less time."
                )
        yield frame


def _load(home: Optional[Path], args: argparse.Namespace, workers: int, threads: int) -> Backend:
    if home:
        folder = Folder(home)
        return open_tested(folder, args.model or folder.model(args.backend), workers, threads)
    backend = open_backend(args.model, workers, threads)
    if not backend.info.names:
        raise UodError(f"{args.model}: holds no class names; export it with `yolo export`")
    return backend


def _parser(description: str, home: Optional[Path]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    choice = parser.add_mutually_exclusive_group(required=home is None)
    choice.add_argument("--model", type=Path, help="an ONNX file, a TensorRT engine or an OpenVINO folder")
    if home:
        choice.add_argument("--backend", choices=("tensorrt", "onnx"), help="default: TensorRT where it is installed")
    return parser


def _within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return kind(text)

    return number


@contextmanager
def _short_errors() -> Iterator[None]:
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))  # unwind, to release the camera
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except (UodError, OSError) as error:
        say(f"error: {error}")
        sys.exit(1)
