"""Export for our models and options: self-contained, free of private paths, and whole or not at all."""

from __future__ import annotations

import copy
import logging
import os
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from torch.utils.data import DataLoader
from ultralytics.data import build
from ultralytics.data.utils import get_split_fraction
from ultralytics.engine import exporter as engine
from ultralytics.engine.exporter import Exporter
from ultralytics.utils import DEFAULT_CFG, LOGGER
from ultralytics.utils.checks import check_imgsz
from ultralytics.utils.export import openvino as openvino_export
from ultralytics.utils.export.onnx import onnx_int8_quantize

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_files
from uod_plugin.infer.backends import silence_runtimes
from uod_plugin.integration.ownership import FORMAT, FORMAT_KEY
from uod_plugin.integration.seams import diverted
from uod_plugin.models import formats, int8, motion, restoration
from uod_plugin.models.info import info_of
from uod_plugin.models.onnx_ops import register_missing_operators
from uod_plugin.train.data_yaml import load_data
from uod_plugin.train.dataset import UodDataset
from uod_plugin.train.scoring_dataset import scoring_set


class UodExporter(Exporter):
    uod_options: ClassVar[dict[str, Any]] = {}
    file: Path
    for_tensorrt = False
    """Whether an INT8 ONNX file takes the form that TensorRT reads, and not the one that is fast on a CPU."""

    def __init__(self, cfg: Any = DEFAULT_CFG, overrides: Any = None, _callbacks: Any = None) -> None:
        super().__init__(cfg, overrides, _callbacks)
        self.calibration_split = (overrides or {}).get("split") or "train"  # not the split that will be scored

    def __call__(self, model: Any) -> str:
        silence_runtimes()
        register_missing_operators()
        if self.args.format.lower() in formats.ENGINE:
            formats.require_gpu(self.args.device)
        if self.args.quantize == 8:
            self.args.data = self.args.data or dict(model.args).get("data")  # what it was trained on, never COCO
            load_data(engine.check_det_dataset, self.args.data, self.calibration_split)
        self.motion = motion.requested(self.uod_options, model)
        if self.motion and self.motion.look_ahead is None:
            self.motion = None  # motion=False gives a graph for plain images
        own = scoring_set(info_of(model)._replace(min_imgsz=None), self.motion)
        kind = own.pop("kind", UodDataset)
        calibration = diverted(build, "YOLODataset", lambda _stock, **arguments: kind(**{**arguments, **own}))
        with ExitStack() as self.cleanup, diverted(engine, "check_det_dataset", load_data), calibration:
            try:
                file = super().__call__(self._self_contained(model))
            except (ValueError, AssertionError, ImportError, RuntimeError) as error:
                # A format, option, package or operator that is not there, or a build that TensorRT refused.
                raise UodError(f"format={self.args.format}: {error}") from error
        return self._final(file)

    def get_int8_calibration_dataloader(self, prefix: str = "") -> Any:
        split, asked = self.calibration_split, self.args.fraction
        fraction = get_split_fraction(asked, split) if isinstance(asked, list) else asked
        self.args.split, self.args.fraction = split, 1.0
        stock = super().get_int8_calibration_dataloader(prefix)
        chosen = int8.spread(stock.dataset, fraction, self.args.batch)
        LOGGER.info(f"{prefix} calibrating on {len(set(chosen.indices))} of the {len(stock.dataset)} {split} images")
        return DataLoader(chosen, self.args.batch, collate_fn=stock.collate_fn, drop_last=True)

    def export_onnx(self, *args: Any, **kwargs: Any) -> str:
        if self.args.quantize != 8 or self.qat:
            return super().export_onnx(*args, **kwargs)
        from onnxruntime import quantization

        is_engine = self.args.format == "engine"
        quantize = partial(int8.quantize_onnx, tensorrt=self.for_tensorrt or is_engine)
        with diverted(quantization, "quantize_static", quantize):
            file = super().export_onnx(*args, **kwargs)
            if is_engine and self.model.yaml.get("restore"):
                # TensorRT 10's calibration cannot leave restoration out. Given ranges in the graph, it uses those.
                onnx_int8_quantize(file, file, self.get_int8_calibration_dataloader())
        return file

    def export_openvino(self, *args: Any, **kwargs: Any) -> str:
        # Trace, as for an older OpenVINO. From `torch.export`, it cannot convert the large fish detector, and its
        # nodes lose the layers' names, by which INT8 spares some.
        traced = diverted(openvino_export, "check_version", lambda *_: False)
        with traced, diverted(openvino_export, "_quantize", int8.quantize_openvino):
            return super().export_openvino(*args, **kwargs)

    def export_ncnn(self, *args: Any, **kwargs: Any) -> str:
        return formats.checked_ncnn(partial(super().export_ncnn, *args, **kwargs), self.model, self.im)

    def _self_contained(self, model: Any) -> Any:
        size = max(check_imgsz(self.args.imgsz, stride=model.stride, min_dim=2))
        restore = restoration.fixed(restoration.requested(self.uod_options, model), size)
        if restore and not restore.in_graph:
            raise UodError(
                f"restore={restore.method} needs histograms, which a graph cannot hold: it cannot be exported"
            )
        model = copy.deepcopy(model)
        if info_of(model).motion and not self.motion:
            model.yaml["channels"] = 3
        restoration.record(model, restore)
        restoration.mark_input(model, restored=False)
        return model

    def run_callbacks(self, event: str) -> None:
        if event == "on_export_start":  # by now Ultralytics has corrected the format's name
            restores = bool(self.model.yaml.get("restore"))
            formats.check_format(self.args.format, bool(self.motion), restores)
            self._edit_metadata()
            self._start_draft()
        elif event == "on_export_end":
            self._publish_draft()
        super().run_callbacks(event)

    def _edit_metadata(self) -> None:
        self.metadata[FORMAT_KEY] = FORMAT
        self.metadata["description"] = f"{self.pretty_name} model, exported with uod_plugin"
        if self.metadata["args"].get("data"):
            self.metadata["args"]["data"] = Path(self.metadata["args"]["data"]).name
        self.metadata.update(info_of(self.model).stored())
        if self.motion:
            self.metadata["motion"] = True
        if self.model.yaml.get("restore"):
            self.metadata["restore"] = self.model.yaml["restore"]

    def _start_draft(self) -> None:
        """Have Ultralytics write into a hidden folder, while its messages name the final place."""
        self.drafting = self.cleanup.enter_context(ExitStack())
        self.draft = self.drafting.enter_context(atomic_files(self.file.parent))
        self.file = self.draft / self.file.name
        LOGGER.addFilter(self._name_final_place)
        self.cleanup.callback(LOGGER.removeFilter, self._name_final_place)

    def _name_final_place(self, record: logging.LogRecord) -> bool:
        record.msg = self._final(record.msg)
        return True

    def _final(self, text: object) -> str:
        return str(text).replace(self.draft.name + os.sep, "")

    def _publish_draft(self) -> None:
        for written in list(self.draft.iterdir()):
            target = self.draft.parent / written.name
            if target.is_dir():
                for kept in target.iterdir():  # a user's own files in an earlier export's folder
                    if not os.path.lexists(written / kept.name):
                        (shutil.copytree if kept.is_dir() else shutil.copy2)(kept, written / kept.name)
        self.drafting.close()
        self.file = self.draft.parent / self.file.name
