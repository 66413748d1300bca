"""Restoration in Ultralytics' data loaders: each image is resized, then restored, then augmented."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
from ultralytics.data.base import BaseDataset
from ultralytics.nn.tasks import load_checkpoint
from ultralytics.utils.torch_utils import unwrap_model

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import fitted, read_image
from uod_plugin.integration.options import is_auto
from uod_plugin.models.restoration import mark_input, record
from uod_plugin.restore import Restoration, is_usable, parse_restoration, search
from uod_plugin.restore.tuning import MAX_FRAMES
from uod_plugin.train.dataset import upright_shape

# Every epoch too, because Ultralytics rebuilds its loaders when it runs out of memory, and its average after a NaN.
_EVENTS = ("on_pretrain_routine_end", "on_train_epoch_start")


@dataclass
class RestorationCallback:
    """`restore` is a value of `restore=`, or None for what the model records. Running it again changes nothing."""

    restore: Any = None

    def add_to(self, owner: Any) -> None:
        """`owner` is a model or a trainer. This takes the place of an earlier one."""
        for event in _EVENTS:
            others = [callback for callback in owner.callbacks[event] if not isinstance(callback, RestorationCallback)]
            owner.callbacks[event] = [self, *others]
        if _unmark_validated not in owner.callbacks["on_val_end"]:
            owner.add_callback("on_val_end", _unmark_validated)

    def __call__(self, trainer: Any) -> None:
        networks = [network_of(trainer.model), network_of(trainer.ema.ema)]
        if not hasattr(trainer, "restoration"):
            trainer.restoration = self._settled(trainer, networks[0].yaml.get("restore"))
        if trainer.restoration or "restore" in networks[0].yaml:
            for network in networks:
                record(network, trainer.restoration)
        if trainer.restoration:
            for loader in (trainer.train_loader, trainer.test_loader):
                if restore_dataset(loader.dataset, trainer.restoration):
                    loader.reset()  # its workers hold copies of the dataset
            mark_input(trainer.model, restored=True)
            mark_input(trainer.ema.ema, restored=False)  # it is what checkpoints hold
            trainer.validator.get_model = partial(_marked_model, trainer.validator)

    def _settled(self, trainer: Any, recorded: Any) -> Restoration | None:
        size = trainer.args.imgsz
        if trainer.resume and self.restore is not None and not is_same(self.restore, recorded, size):
            raise UodError(f"restore={self.restore}: the run to resume has restore={recorded}; start a new run")
        value = recorded if self.restore is None or trainer.resume else self.restore
        return restoration_for(trainer, value, size, lambda: trainer.train_loader.dataset.im_files)


def network_of(model: Any) -> Any:
    """The model that is trained, without its DDP, compile or distillation wrapper."""
    model = unwrap_model(model)
    return getattr(model, "student_model", model)


def is_same(value: Any, recorded: Any, size: int) -> bool:
    """Whether `value` asks for the restoration that a run has. `auto` is content with the result of its search."""
    before = parse_restoration(recorded, size)
    return before is not None if is_auto(value) else parse_restoration(value, size) == before


def restoration_for(trainer: Any, value: Any, size: int, files: Callable[[], Sequence[str]]) -> Restoration | None:
    """What a value of `restore=` means for this run. `auto` searches on a sample of the training `files`."""
    found = None if is_auto(value) else parse_restoration(value, size)
    if (found or is_auto(value)) and trainer.data["channels"] != 3:
        raise UodError(f"{trainer.args.data}: restore= needs colour images, not {trainer.data['channels']} channels")
    if not is_auto(value):
        return found
    shuffled = np.random.default_rng(0).permutation(files())
    images = list(islice(filter(is_usable, (read_image(Path(file)) for file in shuffled)), MAX_FRAMES))
    if not images:
        raise UodError(f"{trainer.args.data}: restore=auto found no usable training image")
    return search(images, size)


def restore_dataset(dataset: Any, restoration: Restoration | None) -> bool:
    """Have `dataset.load_image` restore, and set `dataset.restoration`. Returns whether that was a change.

    A dataset that keeps pixels of its own can have a method `images_changed`, which is then called.
    """
    if restoration is None or getattr(dataset, "restoration", None) == restoration:
        return False
    if not isinstance(dataset, BaseDataset):
        raise UodError(f"restore= cannot reach the images of a {type(dataset).__name__}; derive it from YOLODataset")
    dataset.restoration = restoration
    if type(dataset).load_image is BaseDataset.load_image:
        dataset.load_image = partial(_load_fitted, dataset)  # a partial can be pickled for a loader's workers
        dataset.ims = [None] * dataset.ni
        dataset.buffer.clear()
        if dataset.cache == "ram":
            dataset.cache_images()
    else:
        dataset.load_image = partial(_load_own, dataset)
    getattr(dataset, "images_changed", tuple)()
    return True


def _load_fitted(dataset: Any, index: int, *_args: Any, **_kwargs: Any) -> Any:
    if dataset.ims[index] is not None:
        return BaseDataset.load_image(dataset, index)
    # Ultralytics rounds the short side up here and to the nearest in prediction. A shallow copy, which shares the
    # caches, asks for prediction's size, so that both restore the same pixels.
    file, sized = dataset.im_files[index], copy.copy(dataset)
    sized.imgsz = fitted(getattr(dataset, "shapes", {}).get(file) or upright_shape(file), dataset.imgsz)
    image, *shapes = BaseDataset.load_image(sized, index, rect_mode=False)
    image = dataset.restoration(image)
    if dataset.ims[index] is not None:  # kept for the next mosaics
        dataset.ims[index] = image
    return (image, *shapes)


def _load_own(dataset: Any, *args: Any, **kwargs: Any) -> Any:
    """A user's own way of loading may cache as it likes, so its result is restored each time."""
    image, *shapes = type(dataset).load_image(dataset, *args, **kwargs)
    return (dataset.restoration(image), *shapes)


def _marked_model(validator: Any, *args: Any, **kwargs: Any) -> Any:
    """The trainer's validator reads restored images, so neither the average nor `best.pt` may restore them again."""
    model = type(validator).get_model(validator, *args, **kwargs)
    validator.marked_model = load_checkpoint(model)[0] if isinstance(model, (str, Path)) else model
    mark_input(validator.marked_model, restored=True)
    return validator.marked_model


def _unmark_validated(validator: Any) -> None:
    mark_input(vars(validator).pop("marked_model", None), restored=False)
