"""The runner's commands. `home` is the folder from `uod jetson`, or None where the package is installed."""

import argparse
import signal
import sys
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, List, Optional, Sequence, Tuple, Union

import cv2

from ...common.cores import core_count
from ...common.errors import UodError
from ...common.text import to_stderr
from ...infer import Backend, Counts, Detector, Line, ModelInfo, open_backend
from ...infer.letterbox import rounded_up, shown_shape
from ...infer.live import LiveSource, Recorder, is_live
from ...motion.background import LOOK_AHEAD, MAX_LOOK_AHEAD
from .folder import Folder
from .output import opened
from .reporting import Reporter
from .selftest import open_tested
from .video_file import VideoFile
from .view import View

MAX_WORKERS = 4  # each holds a set of activations


def run(home: Optional[Path]) -> None:
    parser = _parser("Write each frame's boxes as a line of JSON.", home)
    parser.add_argument(
        "source",
        help="a video or photo, a camera (0, /dev/video0, csi:0), a stream (udp://0.0.0.0:5600, rtsp://HOST/PATH, an "
        "SDP file) or a GStreamer pipeline",
    )
    parser.add_argument("--out", type=Path, help="a .jsonl file (default: standard output)")
    parser.add_argument("--track", action="store_true", help="give each box a track, and each frame the counts so far")
    parser.add_argument("--line", metavar="X1,Y1,X2,Y2", help="count crossings; 0.5,0,0.5,1 runs down the middle")
    parser.add_argument("--view", metavar="[ADDRESS:]PORT", help="serve the picture, on 127.0.0.1 unless told")
    parser.add_argument(
        "--record", nargs="?", const="", metavar="FILE.mkv", help="keep a live source's video (default: beside --out)"
    )
    _add_detector_options(parser)
    parser.add_argument("--frames", type=_within(int, 1, sys.maxsize), help="stop after this many")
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


def ros(home: Path) -> None:
    parser = _parser("A ROS 2 node that reads the topic `image` and writes `detections`. --ros-args come last.", home)
    _add_detector_options(parser)
    own = sys.argv.index("--ros-args") if "--ros-args" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:own])
    with _short_errors():
        try:
            from .ros import spin
        except ImportError as error:
            raise UodError(f"{error}; source ROS 2's setup.bash, and install ros-$ROS_DISTRO-vision-msgs") from None
        spin(_detector(_load(home, args, 1, args.threads), args, look_ahead=0), sys.argv[:1] + sys.argv[own:])


def share_out(threads: int) -> Tuple[int, int]:
    """Workers, and threads for each. A small network gains more from several frames at once than from threads."""
    workers = min(threads, MAX_WORKERS)
    return workers, threads // workers


def _run(home: Optional[Path], args: argparse.Namespace) -> None:
    live, line = is_live(args.source), _line(args.line)
    if live and args.look_ahead:
        raise UodError("--look-ahead: a live source has no later frames")
    look_ahead = 0 if live else LOOK_AHEAD if args.look_ahead is None else args.look_ahead
    with ExitStack() as stack:
        recorder = None if args.record is None else stack.enter_context(Recorder(_record_path(args, live), to_stderr))
        source: Union[LiveSource, VideoFile]
        if live:
            source = LiveSource(args.source, args.wait, recorder=recorder, say=to_stderr)
        else:
            source = VideoFile(Path(args.source), args.threads)
        backend = _load(home, args, *((1, args.threads) if live else share_out(args.threads)))
        detector = _detector(backend, args, motion=not args.no_motion, look_ahead=look_ahead)
        view = stack.enter_context(View(args.view, backend.info.names, line)) if args.view else None
        if view:
            to_stderr(f"the view is at {view.url}, and its picture alone at {view.url}video.mjpg")
        counts = Counts(line) if args.track or line else None
        reporter = Reporter(stack.enter_context(opened(args.out, live)), backend.info.names, counts, view, recorder)
        frames = stack.enter_context(closing(iter(source)))  # type: ignore[type-var]  # both are generators
        results = detector.run(reporter.note(_with_advice(islice(frames, args.frames), backend.info)))
        if counts:
            results = map(counts.update, results) if live else counts.run(results)
        stack.callback(reporter.sum_up)
        for found in results:
            reporter.report(found)
    if isinstance(source, VideoFile) and source.losses:
        raise UodError(f"{source.path}: {'; '.join(source.losses)}. All that could be read was processed.")


def _line(text: Optional[str]) -> Optional[Line]:
    try:
        return None if text is None else Line(*map(float, text.split(",")))
    except (TypeError, ValueError, UodError):
        raise UodError(f"--line {text}: give two ends as shares of the frame from 0 to 1, as in 0.5,0,0.5,1") from None


def _record_path(args: argparse.Namespace, live: bool) -> Path:
    if not live:
        raise UodError(f"--record: {args.source} is no live source")
    if not (args.record or args.out):
        raise UodError("--record: name a file, or give --out")
    return Path(args.record) if args.record else args.out.with_suffix(".mkv")


def _detector(backend: Backend, args: argparse.Namespace, **options: Any) -> Detector:
    cv2.setNumThreads(0)  # its images are small, and its pool would spin on cores that the network needs
    classes = None if args.classes is None else _class_ids(args.classes, backend.info.names)
    return Detector(backend, conf=args.conf, iou=args.iou, imgsz=args.imgsz, classes=classes, **options)


def _class_ids(lists: Iterable[str], names: Sequence[str]) -> List[int]:
    """A name wins over a number, and its own letter case over another."""
    known = {str(number): number for number in range(len(names))}
    for spelling in (str.lower, str):
        known.update({spelling(name): number for number, name in enumerate(names)})
    words = [word.strip() for text in lists for word in ([text] if text in known else text.split(","))]
    for word in words:
        if word not in known and word.lower() not in known:
            raise UodError(f"--classes: the model has no class {word!r}, only {', '.join(names[:30])}")
    return [known[word if word in known else word.lower()] for word in words]


def _with_advice(frames: Iterable[Any], info: ModelInfo) -> Iterator[Any]:
    for count, frame in enumerate(frames):
        if not count:
            height, width = shown_shape(frame.image.shape, getattr(frame, "pixel_aspect", 1))
            scaled, canvas = info.layout((height, width))
            if rounded_up(scaled, info.stride) != canvas:
                to_stderr(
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
    choice.add_argument("--model", type=Path, help="an ONNX file, a TensorRT engine, or an OpenVINO or NCNN folder")
    if home:
        choice.add_argument(
            "--backend", choices=("tensorrt", "onnx"), help="default: NCNN on a Pi, else TensorRT if any"
        )
    return parser


def _add_detector_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--classes", action="append", help="keep only these, by name or number: fish,crab")
    parser.add_argument("--conf", type=_within(float, 0, 1), help="the lowest score (the model's own, as in `yolo`)")
    parser.add_argument("--iou", type=_within(float, 0, 1), help="the most overlap (the model's own, as in `yolo`)")
    parser.add_argument("--imgsz", type=_within(int, 32, 4096), help="the input's long side, for a dynamic export")
    parser.add_argument("--threads", type=_within(int, 1, 1024), default=core_count(), help="CPU threads (%(default)s)")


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
        to_stderr(f"error: {error}")
        sys.exit(1)
