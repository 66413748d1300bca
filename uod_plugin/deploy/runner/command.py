"""The runner's two commands. `home` is the folder from `uod jetson`, or None where the package is installed."""

import argparse
import signal
import sys
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Callable, Iterable, Iterator, Optional, Union

import cv2

from . import selftest
from .background import LOOK_AHEAD, MAX_LOOK_AHEAD
from .boxes import CONF
from .errors import RunnerError, say
from .folder import Folder
from .frame import Frame
from .letterbox import Shape, input_shape
from .live import LiveSource, is_live
from .networks import Network, open_network
from .output import as_line, opened
from .pipeline import MAX_DECODER_THREADS, cores, detect, share_out
from .recording import Recording


def run(home: Optional[Path]) -> None:
    parser = _parser("Write each frame's boxes as a line of JSON.", home)
    parser.add_argument(
        "source", help="a video or photo, a camera (0, /dev/video0, csi:0), a URL or a GStreamer pipeline"
    )
    parser.add_argument("--out", type=Path, help="a .jsonl file (default: standard output)")
    parser.add_argument("--conf", type=_within(float, 0, 1), default=CONF, help="the lowest score (%(default)s)")
    parser.add_argument("--iou", type=_within(float, 0, 1), help="the most overlap (the model's own, as in `yolo`)")
    parser.add_argument("--frames", type=_within(int, 1, sys.maxsize), help="stop after this many")
    parser.add_argument("--threads", type=_within(int, 1, 1024), default=cores(), help="CPU threads (%(default)s)")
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
        _load(home, args, 1, cores())


def _run(home: Optional[Path], args: argparse.Namespace) -> None:
    cv2.setNumThreads(0)  # its pictures are small, and its pool would spin on cores that the network needs
    live = is_live(args.source) and not Path(args.source[:200]).is_file()
    source: Union[LiveSource, Recording]
    if live and args.look_ahead:
        raise RunnerError("--look-ahead: a live source has no later frames")
    look_ahead = None if args.no_motion else 0 if live else LOOK_AHEAD if args.look_ahead is None else args.look_ahead
    if live:
        source, (workers, threads) = LiveSource(args.source, args.wait), (1, args.threads)
    else:
        source = Recording(Path(args.source), min(args.threads, MAX_DECODER_THREADS))
        workers, threads = share_out(args.threads)
    network = _load(home, args, workers, threads)
    frames = _with_advice(islice(source, args.frames), network.shape)
    count, start_s = 0, time.monotonic()
    with opened(args.out, live) as out:
        for found in detect(network, frames, workers, args.conf, args.iou, look_ahead):
            out.write(as_line(found, network.names))
            out.flush()
            count += 1
    say(f"{count} frames, {count / (time.monotonic() - start_s):.1f} a second")
    if isinstance(source, Recording) and source.losses:
        raise RunnerError(f"{source.path}: {'; '.join(source.losses)}. All that could be read was processed.")


def _with_advice(frames: Iterable[Frame], shape: Shape) -> Iterator[Frame]:
    for count, frame in enumerate(frames):
        height, width = frame.image.shape[:2]
        if not count and input_shape((height, width), max(shape), 32) != shape:
            say(
                f"note: the input is {shape[1]}x{shape[0]} and the frames are {width}x{height}, so they get more "
                "padding than in `yolo predict`. An export in the frames' shape gives its boxes, in less time."
            )
        yield frame


def _load(home: Optional[Path], args: argparse.Namespace, workers: int, threads: int) -> Network:
    """In a folder, every start is a self-test: an engine may be left from the model that was there before."""
    if home is None:
        network = open_network(args.model, workers, threads)
        if not network.names:
            raise RunnerError(f"{args.model}: holds no class names; export it with `yolo export`")
        return network
    folder = Folder(home)
    model = args.model or folder.model(args.backend)
    network = open_network(model, workers, threads)
    agreed, recorded = selftest.check(folder, model, network)
    say(f"{model.name} on {network.runtime} passed the self-test: {agreed} of {recorded} boxes agree")
    network.names, network.iou = folder.names, folder.iou
    return network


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
    except (RunnerError, OSError) as error:
        say(f"error: {error}")
        sys.exit(1)
