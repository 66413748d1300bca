"""From labelled frames to a checkpoint that does better on them, or to none."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Sequence

import torch
from ultralytics.utils.torch_utils import init_seeds

from uod_plugin.augment.scene import Scene
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file, check_writable
from uod_plugin.common.memory import memory_reused
from uod_plugin.common.progress import watched
from uod_plugin.infer import ModelInfo
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.learn import STEPS
from uod_plugin.learn.classes import drawn_together, with_classes
from uod_plugin.learn.fitting import blended, fitted
from uod_plugin.learn.frames import Labelled, LabelledFrame
from uod_plugin.learn.scoring import Figures, figures_of
from uod_plugin.models.info import info_of
from uod_plugin.models.loading import find_model
from uod_plugin.motion.stills import backgrounds_note
from uod_plugin.survey.settings import MODEL
from uod_plugin.train import cpu

# Of the way from the starting weights to the trained ones; the first that is no worse is kept. The last quarter adds
# little at the new site, and costs most at others.
SHARES = (0.75, 0.4, 0.2)
SPREADS = (0.03, 0.1, 0.3, 1)  # of new classes' logits about their mean
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Outcome:
    """`before` and `after` are scored on the frames that were held out."""

    learnt_from: int
    held_out: int
    before: Figures
    after: Figures
    is_written: bool
    notes: Sequence[str]


def learn(
    labelled: Labelled,
    out: str | Path,
    model: str | Path = MODEL,
    *,
    steps: int = STEPS,
    single_cls: bool = False,
    seed: int = 0,
) -> Outcome:
    """Tune the checkpoint `model`, and write it to the new file `out` unless it got worse.

    The result has the source's classes or, with `single_cls`, one for them all.
    """
    out = Path(out)
    _check_out(out)
    to_learn, held_out = labelled.split()
    checkpoint, start = _load(model)
    info, names = info_of(start), labelled.names
    if single_cls:
        names = info.names if len(info.names) == 1 else ["animal"]
    if len(names) > MOST_CLASSES:
        raise UodError(f"{labelled.source}: has more than {MOST_CLASSES:,} classes; merge some, or pass --single-cls")
    scenes, unseen = (_scenes(frames, info, single_cls) for frames in (to_learn, held_out))

    init_seeds(seed)
    cpu.use_all_cores(1)
    with memory_reused():
        before = figures_of(start, unseen, names)
        start = with_classes(start, names)
        splits_a_class = len(info.names) == 1 < len(names)
        trained = fitted(start, scenes, steps, splits_a_class)
        for share in SHARES:
            network = blended(start, trained, share)
            network = _widest_spread(network, unseen, names) if splits_a_class else network
            after = figures_of(network, unseen, names)
            if is_written := after.is_no_worse_than(before):
                _save(checkpoint, network, out)
                break

    notes = list(labelled.notes)
    left_out = len(labelled.frames) + len(labelled.held_out) - len(scenes) - len(unseen)
    if left_out:
        notes.append(f"{left_out:,} more frames were left out; `yolo train` can use a dataset of any size")
    if info.motion:
        notes.append(backgrounds_note([scene.background is not None for scene in scenes + unseen]))
    if after.by_class is not None and after.by_class < after.map50 / 2:
        notes.append("it tells the classes apart poorly; pass --single-cls, and name species from example crops")
    if is_written and share < SHARES[0]:
        notes.append(f"a larger change made the model worse, so {share:.0%} of it was kept")
    return Outcome(len(scenes), len(unseen), before, after, is_written, notes)


def _widest_spread(network: Any, unseen: Sequence[Scene], names: Sequence[str]) -> Any:
    """The mean logit finds the animals, but the best one is the score. That may cost a point of mAP50."""
    tried = [drawn_together(network, spread) for spread in SPREADS]
    map50 = [figures_of(one, unseen, names).map50 for one in tried]
    return [one for one, score in zip(tried, map50) if score >= map50[0] - 0.01][-1]


def _check_out(out: Path) -> None:
    if out.suffix != ".pt":
        raise UodError(f"{out}: a model's name must end in .pt")
    check_writable(out.parent)
    if out.exists():
        raise UodError(f"{out}: already exists; choose another name")


def _load(model: str | Path) -> tuple[dict[str, Any], Any]:
    yolo = load_model(find_model(model))
    info = info_of(yolo.model)
    if not info.is_checkpoint or info.head != "LightDetect" or info.restore or info.channels == 1:
        raise UodError(
            f"{model}: `uod learn` tunes YOLO-UOD2 checkpoints for unrestored colour images, such as {MODEL}. "
            "Use `yolo train` for other models."
        )
    return yolo.ckpt, yolo.model


def _scenes(frames: Sequence[LabelledFrame], info: ModelInfo, single_cls: bool) -> list[Scene]:
    scenes = [frame.scene(info) for frame in watched(frames, "Reading frames", len(frames))]
    return [replace(scene, classes=scene.classes.clip(max=0)) for scene in scenes] if single_cls else scenes


def _save(checkpoint: dict[str, Any], network: Any, out: Path) -> None:
    """Without the earlier run's dataset, scores and state, which no longer describe these weights."""
    arguments = {**checkpoint.get("train_args", {}), "data": None, "single_cls": False}
    network.args = dict(arguments)
    vars(network).pop("pt_path", None)
    kept: dict[str, Any] = {key: checkpoint[key] for key in ("version", "license", "docs") if key in checkpoint}
    with atomic_file(out) as draft:
        torch.save({**kept, "model": network.half(), "train_args": arguments, "epoch": -1, "optimizer": None}, draft)
