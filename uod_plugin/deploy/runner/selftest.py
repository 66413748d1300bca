"""Compares a network's boxes with those recorded at export.

The best candidates are recorded whatever their scores, so the test tells weights apart even on pictures in which
nothing is detected.
"""

from pathlib import Path
from typing import Tuple

import cv2
import numpy as np

from .background import stacked
from .boxes import candidates, is_final
from .errors import RunnerError
from .folder import ONNX, SAMPLES, STAMPED_OUTPUT, Folder, sha256
from .letterbox import Letterbox
from .networks import Network

RECORDED = 20  # boxes a picture
MUST_AGREE = 0.9  # of them
# How far an edge may move, as a share of the box's side, and a score, in log-odds. FP16 leaves room for a GPU that
# also sums in FP16. Weights that are closer than this are told apart by the name of the output.
TOLERANCE = {32: (0.01, 0.05), 16: (0.04, 0.2), 8: (0.1, 0.6)}
EDGE_ROUNDING = 1 / 1024  # of the input's long side: one step of FP16


def output_for(network: Network, image: np.ndarray) -> np.ndarray:
    """A motion model gets the picture, moved aside, as its background: so its weights for motion are tested too."""
    letterbox = Letterbox(image, network.shape)
    if network.channels == 3:
        return network(letterbox.tensor())
    background = cv2.cvtColor(np.roll(letterbox.picture, 16, 1), cv2.COLOR_BGR2RGBA)
    background[..., 3] = 8
    return network(letterbox.tensor(stacked(letterbox.picture, background)))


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
    kinds = recorded[:, 5].astype(int)
    scores = rows[:, 4] * (rows[:, 5] == kinds[:, None]) if is_final(output) else output[4 + kinds]
    slack = edge_share * np.tile(np.abs(recorded[:, 2:4] - recorded[:, :2]), 2) + EDGE_ROUNDING * long_side
    near = (np.abs(rows[None, :, :4] - recorded[:, None, :4]) <= slack[:, None]).all(2)
    alike = np.abs(_log_odds(scores) - wanted) <= log_odds
    return np.asarray((near & alike).any(1))


def _log_odds(score: np.ndarray) -> np.ndarray:
    return np.log((score + 0.005) / (1.005 - score))  # the margin hides what FP16 cannot resolve near 0 and 1


def check(folder: Folder, model: Path, network: Network) -> Tuple[int, int]:
    """How many recorded boxes agree, and how many there are. Raises unless the test is passed."""
    if model == folder.path / ONNX and sha256(model) != folder.onnx_sha256:
        raise RunnerError(f"{model}: failed the self-test: it is not the file that was exported with this folder")
    if network.output_name.startswith(STAMPED_OUTPUT) and network.output_name != folder.output_name:
        raise RunnerError(f"{model}: failed the self-test: it was built from another {ONNX}; run build_engine.sh")
    if network.shape != folder.shape:
        raise RunnerError(f"{model}: failed the self-test: its input is {network.shape}, not {folder.shape}")
    results = []
    for name, recorded in folder.samples.items():
        path = folder.path / SAMPLES / name
        image = cv2.imdecode(np.fromfile(str(path), np.uint8), cv2.IMREAD_COLOR) if path.stat().st_size else None
        if image is None:
            raise RunnerError(f"{path}: is damaged; copy the folder again")
        output = output_for(network, image)
        if not is_final(output) and len(output) != 4 + len(folder.names):
            raise RunnerError(
                f"{model}: failed the self-test: it has {len(output) - 4} classes, not {len(folder.names)}"
            )
        results.append(agreeing(np.array(recorded), output, folder.quantize, max(network.shape)))
    agreed = np.concatenate(results)
    if agreed.mean() < MUST_AGREE:
        raise RunnerError(
            f"{model}: failed the self-test: {agreed.sum()} of {len(agreed)} boxes agree with those recorded at "
            "export. It holds other weights, or its precision is too low for this model."
        )
    return int(agreed.sum()), len(agreed)
