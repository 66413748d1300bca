"""Training for our models and options."""

from __future__ import annotations

import copy
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from ultralytics.engine import trainer as engine
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import DEFAULT_CFG, LOGGER, RANK, YAML
from ultralytics.utils.checks import check_imgsz
from ultralytics.utils.patches import imread

from uod_plugin.common.errors import UodError
from uod_plugin.data.clips import clips_of
from uod_plugin.data.leakage import leak_warning
from uod_plugin.integration.options import DEFAULTS, is_auto
from uod_plugin.integration.ownership import MODEL_OPTIONS, has_our_layers
from uod_plugin.integration.privacy import go_private
from uod_plugin.integration.seams import diverted
from uod_plugin.loss.priors import fit_priors
from uod_plugin.models import motion, restoration
from uod_plugin.motion.background import CHANNELS, STEP
from uod_plugin.nn import AnchorDetect, LightDetect
from uod_plugin.restore import Restoration, is_usable, parse_restoration, search
from uod_plugin.restore.tuning import MAX_FRAMES
from uod_plugin.train.checkpoints import AtomicCheckpoints
from uod_plugin.train.crop_dataset import CropDataset
from uod_plugin.train.data_yaml import load_data, our_datasets
from uod_plugin.train.dataset import UodDataset
from uod_plugin.train.devices import DeviceTuning
from uod_plugin.train.mix import Source, labels_of, read_mix
from uod_plugin.train.optimising import Optimising
from uod_plugin.train.pretrained import darknet_left_to_us, start_from
from uod_plugin.train.validator import adopted, scoring_set

DEFAULT_CROP = 0.5
NOT_WITH_CROPS = ("rect", "mixup", "cutmix", "shear", "perspective", "bgr", "contrast_stretch")
RUN_KEY = "uod_run"
"""In the model's YAML dict: the options of the run that trained it, which only a resume reads."""


class UodTrainer(DeviceTuning, Optimising, AtomicCheckpoints):
    """The model's YAML dict is the record of our options, because Ultralytics drops arguments that it does not know."""

    uod_options: ClassVar[dict[str, Any]] = {}
    data: dict[str, Any]

    def __init__(self, cfg: Any = DEFAULT_CFG, overrides: Any = None, _callbacks: Any = None) -> None:
        go_private()  # a DDP worker starts here
        super().__init__(cfg, overrides, _callbacks)

    @property
    def network(self) -> Any:
        """The model that is trained, without its DDP, compile or distillation wrapper."""
        model = engine.unwrap_model(self.model)
        return getattr(model, "student_model", model)

    @property
    def options(self) -> dict[str, Any]:
        spec = self.network.yaml
        return {**DEFAULTS, **spec.get(RUN_KEY, {}), **{name: spec[name] for name in MODEL_OPTIONS if name in spec}}

    def get_dataset(self) -> dict[str, Any]:
        data = load_data(engine.check_det_dataset, self.args.data, self.args.split)
        if "train" not in data:
            raise UodError(f"{self.args.data}: has no 'train' split")
        with diverted(engine, "check_det_dataset", lambda *_, **__: data):
            return super().get_dataset()

    def setup_model(self) -> Any:
        with darknet_left_to_us():  # a DDP worker does not come through `runs.train`
            return super().setup_model()

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Any:
        if self.resume and getattr(weights, "names", None) != self.data["names"]:
            raise UodError(f"{self.args.data}: its classes are not those of the run to resume")
        moving = self._uses_motion(cfg if isinstance(cfg, dict) else yaml_model_load(cfg))
        data, self.data = self.data, {**self.data, "channels": CHANNELS} if moving else self.data
        model = super().get_model(copy.deepcopy(cfg), weights, verbose)
        self.data = data
        size = check_imgsz(self.args.imgsz, stride=max(int(model.stride.max()), 32), max_dim=1)
        if self.resume:
            self._refuse_changes(model.yaml, size)
        else:
            model.yaml.update({name: self.uod_options[name] for name in MODEL_OPTIONS if name in self.uod_options})
            model.yaml[RUN_KEY] = {name: v for name, v in self.uod_options.items() if name not in MODEL_OPTIONS}
            start_from(model, weights, self.args.pretrained)
        model.yaml.pop("motion", None)
        if moving:
            motion.refuse_restoration(model.yaml.pop("restore", None))
            motion.record(model)
        restoration.record(model, self._restoration(model.yaml.get("restore"), size))
        restoration.mark_input(model, restored=True)
        return model

    def _uses_motion(self, spec: dict[str, Any]) -> bool:
        """A model that never saw a background must not be given one later, so photos alone cannot train it."""
        asked = self.uod_options.get("motion")
        if self.resume or not (spec.get("motion") if asked is None else asked):
            return self.resume and bool(spec.get("motion"))
        if self.data["channels"] != 3:
            raise UodError(f"{self.args.data}: motion=True needs colour images, not {self.data['channels']} channels")
        if motion.has_a_fixed_view(clips_of(list(map(Path, self._training_files()))).values(), np.max(self.args.imgsz)):
            return True
        clip = f"clip of over {STEP} training frames from a fixed camera, named like dive3_0012.jpg"
        cause = f"{self.args.data}: has no {clip}"
        if asked:
            raise UodError(f"{cause}, so motion=True has no background to learn from")
        LOGGER.warning(f"{cause}, so the new model will not use motion.")
        return False

    def _mix(self, options: dict[str, Any]) -> list[Source]:
        return read_mix(Path(options["mix"]), Path(self.data["yaml_file"])) if options.get("mix") else []

    def _training_files(self) -> list[str]:
        if mix := self._mix(self.uod_options):
            return [label["im_file"] for source in mix for label in labels_of(source)]
        return UodDataset(img_path=self.data["train"], data=self.data, augment=False).im_files

    def _refuse_changes(self, spec: dict[str, Any], size: int) -> None:
        recorded = {**DEFAULTS, **spec.get(RUN_KEY, {}), **spec}
        for name, value in self.uod_options.items():
            if name == "restore":
                before = parse_restoration(recorded[name], size)
                same = before is not None if is_auto(value) else parse_restoration(value, size) == before
            else:
                same = value == recorded[name]
            if not same:
                raise UodError(f"{name}={value}: the run to resume has {name}={recorded[name]}; start a new run")

    def _restoration(self, value: Any, size: int) -> Restoration | None:
        if is_auto(value):
            files = self._training_files()
            order = np.random.default_rng(0).permutation(len(files))
            usable = filter(is_usable, (imread(files[index]) for index in order))
            images = list(islice(usable, MAX_FRAMES))
            if not images:
                raise UodError(f"{self.args.data}: restore=auto found no usable training image")
            return search(images, size)
        found = parse_restoration(value, size)
        if found and self.data["channels"] != 3:
            raise UodError(f"{self.args.data}: restore= needs colour images, not {self.data['channels']} channels")
        return found

    def build_dataset(self, img_path: str, mode: str = "train", batch: int | None = None) -> Any:
        options = self.options
        if mode == "val":
            given = {name: options[name] for name in ("look_ahead",) if options[name] is not None}
            extra = scoring_set(motion.requested(given, self.network), type(self.network.model[-1]).__name__)
            if has_our_layers(self.network.yaml):
                extra["rect"] = isinstance(self.network.model[-1], LightDetect)
        else:
            extra = self._crop_set() if any(options[name] for name in ("crop", "mix", "motion", "water")) else {}
        restore = parse_restoration(options["restore"], self.args.imgsz)
        with our_datasets(restoration=restore, contrast_stretch=options["contrast_stretch"], **extra):
            dataset = super().build_dataset(img_path, mode, batch)
        restoration.require_restoring(dataset, restore)
        return dataset

    def _crop_set(self) -> dict[str, Any]:
        options = self.options
        unused = [name for name in NOT_WITH_CROPS if {**vars(self.args), **options}[name]]
        if unused or self.data["channels"] != 3:
            cause = f"{unused[0]}=" if unused else f"images of {self.data['channels']} channels"
            raise UodError(f"{cause} cannot be used with crop=, water= or motion=; set them to 0 and False")
        crop = options["crop"] or DEFAULT_CROP
        mix = self._mix(options)
        if any(source.has_ignored_regions for source in mix) and not isinstance(self.network.model[-1], LightDetect):
            raise UodError(f"{options['mix']}: only YOLO-UOD2's head can use `ignore` and `negatives`")
        given = {name: options[name] for name in ("water", "motion", "min_imgsz")}
        return {"kind": CropDataset, "crop": crop, "mix": mix, **given}

    def get_validator(self) -> Any:
        return adopted(super().get_validator())

    def set_class_weights(self) -> None:
        """Ultralytics' last step between reading the labels and copying the model for its running average."""
        super().set_class_weights()
        restoration.mark_input(self.model, restored=True)  # a teacher too
        head = self.network.model[-1]
        if isinstance(head, AnchorDetect) and not self.resume:
            priors = head.fixed_priors or fit_priors(self._box_sizes(), head.nl * head.na)
            head.priors.copy_(torch.tensor(priors).view_as(head.priors))
            LOGGER.info(f"anchors: {head.priors.flatten(1).int().tolist()}")
        if RANK <= 0:
            self._report()

    def _box_sizes(self) -> np.ndarray:
        """Width and height of each training box, in pixels at `imgsz`."""
        dataset = self.train_loader.dataset
        # A rectangular dataset has dropped the shapes from its labels.
        shapes = (np.array(label.get("shape") or dataset.shapes[label["im_file"]])[::-1] for label in dataset.labels)
        sizes = [label["bboxes"][:, 2:] * shape / shape.max() for label, shape in zip(dataset.labels, shapes)]
        if not any(map(len, sizes)):
            raise UodError(f"{self.args.data}: no training box is of classes={self.args.classes}")
        return np.concatenate(sizes) * self.args.imgsz

    def _report(self) -> None:
        options = self.options
        YAML.save(self.save_dir / "args.yaml", {**vars(self.args), **options, "restore": options["restore"] or "off"})
        in_use = [f"{name}={value}" for name, value in options.items() if value != DEFAULTS[name]]
        if in_use:
            LOGGER.info(f"uod_plugin: {', '.join(in_use)}")
        leak = leak_warning(*(list(map(Path, x.dataset.im_files)) for x in (self.train_loader, self.test_loader)))
        if leak:
            LOGGER.warning(leak)

    def save_model(self) -> bool:
        restoration.mark_input(self.ema.ema, restored=False)  # the validator marks it again
        return super().save_model()
