"""Make a trained model a packaged one: calibrated, with its defaults, and without this machine's paths."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logit
from ultralytics import YOLO

from uod_plugin.common.files import atomic_file
from uod_plugin.data.dataset import read_dataset
from uod_plugin.evaluate.detecting import detect_all
from uod_plugin.evaluate.matching import match_all
from uod_plugin.evaluate.truth import read_truth
from uod_plugin.integration.lookup import WEIGHTS
from uod_plugin.models.loading import load_backend

DEFAULTS = {"iou": 0.45, "suppress_parts": True}
SPECK = 16
TUNING = {"batch": 4, "nbs": 4, "degrees": 0.0, "scale": 0.6, "water": 0.5, "copy_paste": 0.55}
PATHS = {"data": "deepfish.yaml", "cfg": None, "resume": False, "project": None, "name": None}


def ship(data: Path, trained: Path, file: str, network: str, conf: float) -> None:
    checkpoint, paths = YOLO(trained).ckpt, {**PATHS, "model": network}
    model = checkpoint["model"]
    model.yaml.update(DEFAULTS, conf=conf, calibration=[*calibration(data, trained), SPECK])
    model.yaml.update(yaml_file=network, uod_run={})
    model.yaml["recipe"].update(TUNING)
    arguments = {name: paths.get(name, value) for name, value in checkpoint["train_args"].items() if name != "save_dir"}
    model.args = dict(arguments)
    for name in ("pt_path", "yaml_file"):
        vars(model).pop(name, None)
    checkpoint.update(model=model.half(), train_args=arguments, git=None)
    with atomic_file(WEIGHTS / file) as draft:
        torch.save(checkpoint, draft)


def calibration(data: Path, trained: Path) -> list[float]:
    """The slope and offset that make a score the chance that its box is right, at DeepFish's val sites (Platt 1999)."""
    backend = load_backend(trained)
    truth = read_truth(read_dataset(data / "deepfish/data.yaml"), "val")
    matches = match_all(truth.labels, detect_all(backend, truth, np.zeros(1, int))[0])
    scores, hits = (
        np.concatenate([one.boxes[:, 4] for one in matches]),
        np.concatenate([one.hits[:, 0] for one in matches]),
    )
    slope, offset, *_ = backend.info.calibration
    logits = (logit(scores.astype(float).clip(1e-6, 1 - 1e-6)) - offset) / slope
    signs = np.where(hits, -1, 1)
    fitted = minimize(lambda line: np.logaddexp(0, signs * (line[0] * logits + line[1])).mean(), (slope, offset))
    return fitted.x.round(2).tolist()
