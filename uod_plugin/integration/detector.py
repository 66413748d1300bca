"""The boxes that `yolo val` scores, from any model, with nothing run from a file, fetched, sent or written."""

from __future__ import annotations

import ast
import logging
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np
from ultralytics.engine import validator as engine
from ultralytics.engine.model import Model
from ultralytics.utils import callbacks

from uod_plugin.common.classes import match_classes
from uod_plugin.common.errors import UodError
from uod_plugin.common.progress import watched
from uod_plugin.common.text import quoted
from uod_plugin.data.dataset import SPLITS, Dataset
from uod_plugin.integration import runs
from uod_plugin.integration.ownership import export_metadata
from uod_plugin.integration.privacy import go_private
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.integration.seams import diverted
from uod_plugin.integration.silence import nothing, quiet
from uod_plugin.train.data_yaml import load_data
from uod_plugin.train.validator import UodValidator

LOWEST_SCORE = 0.001


class Found(NamedTuple):
    """One image's boxes, as (n, 6) rows of corners from 0 to 1, score and class, and its upright size in pixels."""

    boxes: np.ndarray
    width: int
    height: int


@dataclass(frozen=True)
class Detector:
    """A model file that has been checked. It holds no weights, so that many can wait their turn."""

    path: Path
    names: tuple[str, ...]
    imgsz: int  # the input's long side
    restore: Any
    is_static: bool = False
    has_own_threshold: bool = False
    is_single_class: bool = False

    def classes_in(self, wanted: Sequence[str], data: Path) -> np.ndarray:
        """For each of the model's classes, its place in `wanted`, or -1. The rules are those of our validator."""
        places = match_classes(wanted, self.names, by_order=self.is_single_class)
        unmatched = [name for name, place in zip(wanted, places) if place < 0 or places.count(place) > 1]
        if unmatched:
            raise UodError(
                f"{self.path}: its classes ({_some(self.names)}) do not match {_some(unmatched)} of {data}. "
                "Rename them with `uod data import --rename`, or score boxes alone with --single-cls."
            )
        return np.array([places.index(own) if own in places else -1 for own in range(len(self.names))])

    def detect(
        self, data: Path, split: str, images: Sequence[Path], *, single_cls: bool, device: str | None, **options: Any
    ) -> list[Found]:
        """The boxes of each of `images`, which are the split's. A model with a fixed input sees them in that order.

        `options` are those of `yolo val`.
        """
        found: dict[str, Found] = {}
        order = {str(image): place for place, image in enumerate(images)}
        collector = type("Collector", (_Collector,), {"found": found, "order": order})
        yolo = load_model(self.path)
        settings = {"data": str(data), "split": split, "single_cls": single_cls, "device": device, "conf": LOWEST_SCORE}
        if not self.is_static:
            settings["imgsz"] = self.imgsz
        with ExitStack() as stack:
            stack.enter_context(quiet(logging.WARNING))
            stack.enter_context(diverted(engine, "check_det_dataset", nothing))
            stack.enter_context(diverted(callbacks, "add_integration_callbacks", nothing))
            stack.enter_context(diverted(engine, "TQDM", _progress))
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            try:
                # Straight to our validator, for stock models too: the stock one writes caches and "repairs" JPEGs.
                stock = partial(Model.val.__wrapped__, yolo)
                runs.val(stock, yolo, collector, project=scratch, plots=False, val=False, **settings, **options)
            except UodError:
                raise
            except Exception as error:  # each runtime has errors of its own
                raise UodError(f"{self.path}: cannot be run: {str(error).strip().partition(chr(10))[0]}") from error
        return [found.pop(str(image)) for image in images]


def open_detector(path: Path, imgsz: int | None = None) -> Detector:
    """Check that `path` is a trained detector that can run at `imgsz`, by default its own size."""
    if not (path.suffix in (".pt", ".onnx", ".engine") or path.name.endswith("_openvino_model")):
        raise UodError(f"{path}: is not a .pt checkpoint, an ONNX file, an OpenVINO folder or an engine")
    yolo = load_model(path)
    if not runs.is_plain_detector(yolo):
        raise UodError(f"{path}: is not a YOLO detection model")
    if path.suffix == ".pt":
        size = imgsz or int(np.max(yolo.overrides.get("imgsz", 640)))
        single = bool(yolo.overrides.get("single_cls"))
        return Detector(path, tuple(yolo.names.values()), size, yolo.model.yaml.get("restore"), is_single_class=single)
    metadata = export_metadata(path)
    try:
        names, shape, arguments = (ast.literal_eval(str(metadata[key])) for key in ("names", "imgsz", "args"))
        restore = ast.literal_eval(str(metadata.get("restore")))
    except (KeyError, ValueError, SyntaxError):
        raise UodError(f"{path}: is damaged, or lacks the class names and size that `yolo export` records") from None
    dynamic = arguments.get("dynamic")
    if imgsz and not dynamic and imgsz != max(shape):
        raise UodError(f"{path}: was exported for {max(shape)} px, not {imgsz}; leave --imgsz out, or export again")
    size, has_nms = imgsz or max(shape), bool(arguments.get("nms"))
    return Detector(path, tuple(names.values()), size, restore, is_static=not dynamic, has_own_threshold=has_nms)


def open_dataset(name: str | Path, split: str) -> Dataset:
    """The dataset that `data=` would give, but never downloaded or unpacked."""
    if "://" in str(name) or not (Path(name).suffix.lower() in (".yaml", ".yml") or Path(name).is_dir()):
        raise UodError(f"{name}: is not a local dataset YAML; nothing is downloaded or unpacked")
    go_private()
    data = load_data(nothing, name, split)
    splits = {key: tuple(map(Path, np.ravel(data[key]).tolist())) for key in SPLITS if key in data}
    return Dataset(Path(data["yaml_file"]), data["path"], tuple(data["names"].values()), splits, data["has_keypoints"])


class _Collector(UodValidator):
    """Keeps the boxes, and scores nothing."""

    found: dict[str, Found]
    order: Mapping[str, int]

    def _classes_by_name(self) -> np.ndarray:
        return np.zeros(self.data["nc"], np.float32)  # the labels are not used here

    def build_dataset(self, img_path: str, mode: str = "val", batch: int | None = None) -> Any:
        dataset = super().build_dataset(img_path, mode, batch)
        if not dataset.rect:  # else they are batched by shape
            dataset.labels.sort(key=lambda label: self.order[label["im_file"]])
            dataset.im_files = [label["im_file"] for label in dataset.labels]
        # A disk cache left by training may be stale, and Ultralytics deletes one that it cannot read.
        dataset._npy_files = [self.save_dir / "absent.npy"] * len(dataset.im_files)
        return dataset

    def update_metrics(self, preds: list[dict[str, Any]], batch: dict[str, Any]) -> None:
        for index, pred in enumerate(preds):
            image = self._prepare_batch(index, batch)
            height, width = map(int, image["ori_shape"])
            corners = self.scale_preds(pred, image)["bboxes"].float().cpu().numpy() / (width, height, width, height)
            rows = np.column_stack([corners, pred["conf"].float().cpu(), self._prepare_pred(pred)["cls"].float().cpu()])
            self.found[image["im_file"]] = Found(rows.astype(np.float32), width, height)

    def get_stats(self) -> dict[str, Any]:
        return {}

    def print_results(self) -> None:
        """The caller has its own."""


def _progress(_stock: Callable[..., Any], batches: Any, total: int, **_kwargs: Any) -> Any:
    return watched(batches, "Detecting", total)


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:8])) + (f" and {len(names) - 8} more" if names[8:] else "")
