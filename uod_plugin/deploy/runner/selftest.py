"""Compares a network's boxes with those recorded at export.

The best candidates are recorded whatever their scores, so the test tells weights apart even on images in which
nothing is detected.
"""

from pathlib import Path
from typing import Optional, Tuple

import cv2
import numpy as np

from ...common.errors import UodError
from ...common.files import sha256_of
from ...common.images import read_image
from ...common.text import to_stderr
from ...infer import Backend, open_backend
from ...infer.nms import candidates, is_final
from ...motion.background import stacked
from .folder import ONNX, SAMPLES, STAMPED_OUTPUT, Folder

RECORDED = 20  # boxes an image
MUST_AGREE = 0.9  # of them
# How far an edge may move, as a share of the box's side, and a score, in log-odds. FP16 leaves room for a GPU that
# also sums in FP16. Weights that are closer than this are told apart by the name of the output.
TOLERANCE = {32: (0.01, 0.05), 16: (0.04, 0.2), 8: (0.1, 0.6)}
EDGE_ROUNDING = 1 / 1024  # of the input's long side: one step of FP16


def output_for(backend: Backend, image: np.ndarray) -> np.ndarray:
    """A motion model gets the image, moved aside, as its background: so its weights for motion are tested too."""
    letterbox = backend.info.letterbox(image)
    if backend.info.motion:
        background = cv2.cvtColor(np.roll(letterbox.image, 16, 1), cv2.COLOR_BGR2RGBA)
        background[..., 3] = 8
        letterbox.image = stacked(letterbox.image, background)
    return backend(letterbox.tensor())


def best_rows(output: np.ndarray) -> np.ndarray:
    rows = candidates(output, -1)
    return rows[np.argsort(-rows[:, 4], kind="mergesort")[:RECORDED]]


def agreeing(recorded: np.ndarray, output: np.ndarray, quantize: int, long_side: int) -> np.ndarray:
    """For each recorded row, whether `output` has one like it. None counts if `output` has a far better box."""
    edge_share, log_odds = TOLERANCE[quantize]
    rows = candidates(output, -1)
    wanted = _log_odds(recorded[:, 4:5])
    if _log_odds(rows[:, 4]).max() > wanted.max() + 2 * log_odds:
        return np.zeros(len(recorded), bool)
    # The score for the recorded class, which rounding may have put second.
    classes = recorded[:, 5].astype(int)
    scores = rows[:, 4] * (rows[:, 5] == classes[:, None]) if is_final(output) else output[4 + classes]
    slack = edge_share * np.tile(np.abs(recorded[:, 2:4] - recorded[:, :2]), 2) + EDGE_ROUNDING * long_side
    near = (np.abs(rows[None, :, :4] - recorded[:, None, :4]) <= slack[:, None]).all(2)
    alike = np.abs(_log_odds(scores) - wanted) <= log_odds
    return np.asarray((near & alike).any(1))


def _log_odds(score: np.ndarray) -> np.ndarray:
    return np.log((score + 0.005) / (1.005 - score))  # the margin hides what FP16 cannot resolve near 0 and 1


def open_tested(folder: Folder, model: Optional[Path] = None, workers: int = 1, threads: int = 1) -> Backend:
    """The folder's model, once it has passed: an engine may be left from the model that was there before."""
    backend = open_backend(model or folder.model(), workers, threads)
    agreed, recorded = check(folder, backend)
    to_stderr(f"{backend.path.name} on {backend.runtime} passed the self-test: {agreed} of {recorded} boxes agree")
    # An engine from trtexec has no metadata.
    backend.info = folder.info._replace(channels=backend.info.channels, motion=backend.info.motion)
    return backend


def check(folder: Folder, backend: Backend) -> Tuple[int, int]:
    """How many recorded boxes agree, and how many there are. Raises unless the test is passed."""
    model, shape, names = backend.path, backend.info.imgsz, folder.info.names
    if model == folder.path / ONNX and sha256_of(model) != folder.onnx_sha256:
        raise UodError(f"{model}: failed the self-test: it is not the file that was exported with this folder")
    if backend.output_name.startswith(STAMPED_OUTPUT) and backend.output_name != folder.output_name:
        raise UodError(f"{model}: failed the self-test: it was built from another {ONNX}; run build_engine.sh")
    if shape != folder.info.imgsz:
        raise UodError(f"{model}: failed the self-test: its input is {shape}, not {folder.info.imgsz}")
    results = []
    for name, recorded in folder.samples.items():
        output = output_for(backend, read_image(folder.path / SAMPLES / name))
        if not np.isfinite(output).all():
            raise UodError(f"{model}: failed the self-test: it gave NaN or infinity; export it with --quantize 32")
        if not is_final(output) and len(output) != 4 + len(names):
            raise UodError(f"{model}: failed the self-test: it has {len(output) - 4} classes, not {len(names)}")
        results.append(agreeing(np.array(recorded), output, folder.quantize, max(shape)))
    agreed = np.concatenate(results)
    if agreed.mean() < MUST_AGREE:
        raise UodError(
            f"{model}: failed the self-test: {agreed.sum()} of {len(agreed)} boxes agree with those recorded at "
            "export. It holds other weights, or its precision is too low for this model."
        )
    return int(agreed.sum()), len(agreed)
