"""`uod eval`: from models and a dataset to a folder of figures."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

import numpy as np
import ultralytics

from uod_plugin import __version__
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_folder, is_inside
from uod_plugin.common.text import quoted
from uod_plugin.data.dataset import SPLITS, Dataset
from uod_plugin.data.yolo_labels import LabelFinder
from uod_plugin.evaluate import coco_files
from uod_plugin.evaluate.bootstrap import ENOUGH_CLIPS, FEWEST_CLIPS
from uod_plugin.evaluate.detecting import LOWEST_SCORE, dataset_classes, detect_all
from uod_plugin.evaluate.gallery import draw_gallery
from uod_plugin.evaluate.matching import match_all
from uod_plugin.evaluate.metrics import Row, Scores, score
from uod_plugin.evaluate.tables import write_scores
from uod_plugin.evaluate.truth import Truth, open_dataset, read_truth
from uod_plugin.infer import Backend, ModelInfo
from uod_plugin.models.export_cache import WORTH_EXPORTING
from uod_plugin.models.loading import default_device, load_backend
from uod_plugin.motion.stills import backgrounds_note

FORMAT = 1


@dataclass(frozen=True)
class Evaluation:
    """Models are named by their paths as given. `notes` say what a reader of the figures should know."""

    scores: Mapping[str, Scores]
    notes: Sequence[str]

    @property
    def differences(self) -> dict[str, list[Row]]:
        """Each later model minus the first."""
        (_, first), *later = self.scores.items()
        return {model: scores.minus(first) for model, scores in later}


def evaluate(
    models: Sequence[str | Path],
    data: str | Path,
    out: str | Path,
    *,
    split: str = "val",
    by: str | None = None,
    conf: float | None = None,
    imgsz: int | None = None,
    rect: bool | None = None,
    single_cls: bool = False,
    device: str | None = None,
    iou: float | None = None,
    look_ahead: int | None = None,
    motion: bool = True,
    resamples: int = 1000,
    seed: int = 0,
) -> Evaluation:
    """Score checkpoints or exports on one split. `out` must be new or empty, and appears only when it is complete.

    `evaluate([model], data, out, by="clip").scores[str(model)].row("mean").metrics["map50"].value`
    """
    _check_options([str(model) for model in models], split, conf, resamples, seed)
    given = {"iou": iou, "rect": rect, "look_ahead": look_ahead, "motion": None if motion else False}
    options = {name: value for name, value in given.items() if value is not None}
    dataset = open_dataset(data, split)
    truth = read_truth(dataset, split, by, single_cls)
    _check_out(Path(out), dataset, truth)

    @functools.lru_cache(maxsize=1)
    def load(model: str) -> Backend:
        return load_backend(model, device or default_device(model), onnx=len(truth.images) >= WORTH_EXPORTING)

    classes = {}
    for model in map(str, models):  # all are checked before any is run, and one at a time is in memory
        info = load(model).info
        info.check_size(imgsz, model)
        classes[model] = np.zeros(len(info.names), int) if single_cls else dataset_classes(model, info, dataset)
    notes = [*truth.notes, *_clip_notes(truth, resamples)]
    scores, records = {}, []
    with atomic_folder(Path(out)) as draft:
        for number, model in enumerate(classes, 1):
            info, threshold = load(model).info, load(model).info.threshold(conf)
            boxes, sizes, backgrounds = detect_all(
                load(model), truth, classes[model], imgsz=imgsz, agnostic=single_cls, **options
            )
            matches = match_all(truth.labels, boxes)
            scores[model] = score(truth, matches, threshold, resamples, seed)
            notes += _model_notes(model, info, classes[model])
            notes += [f"{model}: {backgrounds_note(backgrounds)}"] if backgrounds else []

            folder = draft / f"{number}-{re.sub(r'[^A-Za-z0-9_-]+', '-', Path(model).stem)[:60]}"
            folder.mkdir()
            coco_files.write_boxes(folder / "detections.json", matches, sizes)
            draw_gallery(folder, model, truth, matches, threshold)
            largest = max(max(info.input_size(size, imgsz)) for size in set(sizes))
            record = {"model": model, "folder": folder.name, "imgsz": largest, "conf": threshold}
            records.append({**record, "restore": info.restore})

        evaluation = Evaluation(scores, notes)
        coco_files.write_labels(draft / "labels.json", truth, sizes)
        write_scores(draft / "metrics.csv", {model: one.rows for model, one in scores.items()})
        if evaluation.differences:
            write_scores(draft / "differences.csv", evaluation.differences, counts=False)
        settings = {
            "format": FORMAT,
            "versions": {"uod_plugin": __version__, "ultralytics": ultralytics.__version__},
            "models": records,
            "data": str(data),
            "split": split,
            "by": by,
            "conf": records[0]["conf"] if len({record["conf"] for record in records}) == 1 else None,
            "single_cls": single_cls,
            "device": device,
            **options,
            "resamples": resamples,
            "seed": seed,
            "notes": notes,
        }
        (draft / "settings.json").write_text(json.dumps(settings, indent=2, default=str) + "\n")
    return evaluation


def _check_options(models: Sequence[str], split: str, conf: float | None, resamples: int, seed: int) -> None:
    if not models:
        raise UodError("no model was given")
    for model in models:
        if models.count(model) > 1:
            raise UodError(f"{model}: is given twice")
    if split not in SPLITS:
        raise UodError(f"--split {quoted(split)}: choose from {', '.join(SPLITS)}")
    if conf is not None and not LOWEST_SCORE <= conf <= 1:
        raise UodError(f"--conf {conf}: must be from {LOWEST_SCORE} to 1")
    if resamples and not 100 <= resamples <= 100_000:
        raise UodError(f"--resamples {resamples}: must be from 100 to 100,000, or 0 for no intervals")
    if seed < 0:
        raise UodError(f"--seed {seed}: must not be negative")


def _check_out(out: Path, dataset: Dataset, truth: Truth) -> None:
    """A gallery among the images would be trained on."""
    one_a_folder = {image.parent: image for image in truth.images}
    label_folders = [file.parent for file in map(LabelFinder(), one_a_folder.values()) if file]
    if any(is_inside(out, folder) for folder in (*dataset.folders, *one_a_folder, *label_folders)):
        raise UodError(f"{out}: lies among the dataset's images or labels; choose another folder")


def _clip_notes(truth: Truth, resamples: int) -> list[str]:
    clips = len({clip for clip, labels in zip(truth.clips, truth.labels) if len(labels)})
    if not resamples or clips >= ENOUGH_CLIPS:
        return []
    verdict = "too few for an interval" if clips < FEWEST_CLIPS else "so the intervals are narrower than they should be"
    return [f"clips with labels: only {clips}, {verdict}"]


def _model_notes(model: str, info: ModelInfo, classes: np.ndarray) -> list[str]:
    notes = []
    if classes.min() < 0:
        notes.append(f"{model}: {(classes < 0).sum()} of its classes are not in the dataset, and are ignored")
    if info.has_nms:
        notes.append(f"{model}: was exported with nms=True and drops weak boxes itself, which lowers its AP")
    return notes
