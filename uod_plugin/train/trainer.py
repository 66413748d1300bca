"""Training for our models and options."""

from __future__ import annotations

import copy
from itertools import chain, groupby
from pathlib import Path
from typing import Any, ClassVar, Mapping

import numpy as np
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import DEFAULT_CFG, LOGGER, RANK, YAML
from ultralytics.utils.checks import check_imgsz

from uod_plugin.common.errors import UodError
from uod_plugin.data.clips import clips_of
from uod_plugin.data.leakage import leak_warning
from uod_plugin.integration.options import DEFAULTS
from uod_plugin.integration.ownership import MODEL_OPTIONS, has_our_layers
from uod_plugin.models import motion, restoration
from uod_plugin.models.info import FITTED, calibrate, info_of
from uod_plugin.motion.background import CHANNELS
from uod_plugin.motion.stills import SHORTEST_CLIP
from uod_plugin.nn import LightDetect
from uod_plugin.train.checkpoints import AtomicCheckpoints
from uod_plugin.train.crop_dataset import CropDataset
from uod_plugin.train.dataset import UodDataset
from uod_plugin.train.devices import DeviceTuning
from uod_plugin.train.few_images import FEW_IMAGES, KEPT_STATISTICS, LOW_RATE, carries_on, keep_statistics
from uod_plugin.train.loading import Loading
from uod_plugin.train.mix import Source, labels_of, read_mix
from uod_plugin.train.optimising import Optimising
from uod_plugin.train.pretrained import start_from
from uod_plugin.train.restoring import RestorationCallback, is_same, network_of, restoration_for
from uod_plugin.train.scoring_dataset import scoring_set
from uod_plugin.train.validator import adopted

DEFAULT_CROP = 0.5
NOT_WITH_CROPS = ("rect", "mixup", "cutmix", "shear", "perspective", "bgr", "contrast_stretch")
FOR_COLOUR = ("crop", "water", "motion", "restore")
RUN_KEY = "uod_run"
"""In the model's YAML dict: the options of the run that trained it, which only a resume reads."""


def uses_crops(options: Mapping[str, Any]) -> bool:
    return any(options[name] for name in ("crop", "mix", "motion", "water"))


def _drop_fitted(model: Any) -> None:
    """The side of a speck, which ends a calibration, was not fitted to the weights, and stays."""
    speck = list(model.yaml.get("calibration") or ())[2:]
    for name in FITTED:
        model.yaml.pop(name, None)
    if speck:
        model.yaml["calibration"] = [*LightDetect.calibration, *speck]


class UodTrainer(DeviceTuning, Optimising, AtomicCheckpoints, Loading):
    """The model's YAML dict is the record of our options, because Ultralytics drops arguments that it does not know."""

    uod_options: ClassVar[dict[str, Any]] = {}
    data: dict[str, Any]

    def __init__(self, cfg: Any = DEFAULT_CFG, overrides: Any = None, _callbacks: Any = None) -> None:
        super().__init__(cfg, overrides, _callbacks)
        given = any(isinstance(callback, RestorationCallback) for callback in self.callbacks["on_train_epoch_start"])
        if "restore" in self.uod_options or not given:
            RestorationCallback().add_to(self)

    @property
    def network(self) -> Any:
        return network_of(self.model)

    @property
    def options(self) -> dict[str, Any]:
        spec = self.network.yaml
        return {**DEFAULTS, **spec.get(RUN_KEY, {}), **{name: spec[name] for name in MODEL_OPTIONS if name in spec}}

    def setup_model(self) -> Any:
        checkpoint = super().setup_model()
        self.args.pretrained = self._pretrained  # for the run's record, now that Ultralytics will not load it
        return checkpoint

    @property
    def _pretrained(self) -> Any:
        """A Darknet file comes among our options, because Ultralytics would take it for a checkpoint."""
        return self.uod_options.get("pretrained", self.args.pretrained)

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Any:
        if self.resume and getattr(weights, "names", None) != self.data["names"]:
            raise UodError(f"{self.args.data}: its classes are not those of the run to resume")
        moving = self._uses_motion(cfg if isinstance(cfg, dict) else yaml_model_load(cfg), weights)
        data, self.data = self.data, {**self.data, "channels": CHANNELS} if moving else self.data
        model = super().get_model(copy.deepcopy(cfg), weights, verbose)
        self.data = data
        size = check_imgsz(self.args.imgsz, stride=max(int(model.stride.max()), 32), max_dim=1)
        if self.resume:
            self._refuse_changes(model.yaml, size)
        else:
            if RUN_KEY in model.yaml:  # a trained model, whose scores are about to change
                _drop_fitted(model)
            model.yaml.update({name: self.uod_options[name] for name in MODEL_OPTIONS if name in self.uod_options})
            model.yaml[RUN_KEY] = {
                name: value for name, value in self.uod_options.items() if name not in (*MODEL_OPTIONS, "pretrained")
            }
            self._drop_defaults_for_colour(model.yaml)
            start_from(model, weights, self._pretrained)
            self._spare_what_it_knows(model, weights)
        calibrate(model, self.args.model)
        model.yaml.pop("motion", None)
        restore = model.yaml.get("restore")
        if moving:
            motion.refuse_restoration(restore)
        found = restoration_for(self, restore, size, lambda: list(chain(*self._training_sets())))
        restoration.record(model, found)
        # Until the callback has run, the model restores its own input if it can: INT8 calibration comes before that.
        restoration.mark_input(model, restored=bool(found and not found.in_graph))
        if moving:
            motion.record(model)
        return model

    def _spare_what_it_knows(self, model: Any, weights: Any) -> None:
        """On few images, lower the recipe's rate and keep the batch norms' statistics, unless `lr0` is another."""
        model.yaml.pop(KEPT_STATISTICS, None)
        is_default = self.args.lr0 in ((model.yaml.get("recipe") or {}).get("lr0"), LOW_RATE)
        if is_default and carries_on(model, weights) and sum(map(len, self._training_sets())) <= FEW_IMAGES:
            self.args.lr0, model.yaml[KEPT_STATISTICS] = min(self.args.lr0, LOW_RATE), True
            LOGGER.info(f"few images for a trained model, so lr0={self.args.lr0} and the batch norms' statistics stay")

    def _model_train(self) -> None:
        super()._model_train()
        if self.network.yaml.get(KEPT_STATISTICS):
            keep_statistics(self.model)

    def _drop_defaults_for_colour(self, spec: dict[str, Any]) -> None:
        """What only the model or its recipe asks for gives way to images that are not in colour, such as sonar."""
        if self.data["channels"] == 3:
            return
        recipe, given = spec.get("recipe") or {}, self.uod_options
        own = [name for name in FOR_COLOUR if name not in given or given[name] == recipe.get(name)]
        dropped = [name for name in own if any([spec.pop(name, None), spec[RUN_KEY].pop(name, None)])]
        if dropped:
            LOGGER.info(f"the images are not in colour, so training does without {', '.join(dropped)}")

    def _uses_motion(self, spec: dict[str, Any], weights: Any) -> bool:
        """Photos can keep a background input in use, with made-up backgrounds, but cannot teach a new one."""
        asked = self.uod_options.get("motion")
        if self.resume or not (spec.get("motion") if asked is None else asked):
            return self.resume and bool(spec.get("motion"))
        if self.data["channels"] != 3:
            if not asked:
                return False
            raise UodError(f"{self.args.data}: motion=True needs colour images, not {self.data['channels']} channels")
        if getattr(weights, "yaml", {}).get("motion"):
            return True
        clips = (clip for files in self._training_sets() for clip in clips_of(list(map(Path, files))).values())
        if motion.has_a_fixed_view((c for c in clips if len(c) >= SHORTEST_CLIP), int(np.max(self.args.imgsz))):
            return True
        clip = f"clip of {SHORTEST_CLIP} or more training frames from a fixed camera, named like dive3_0012.jpg"
        cause = f"{self.args.data}: has no {clip}"
        if asked:
            raise UodError(f"{cause}, so motion=True has no background to learn from")
        LOGGER.warning(f"{cause}, so the new model will not use motion.")
        return False

    def _mix(self, options: dict[str, Any]) -> list[Source]:
        return read_mix(Path(options["mix"]), Path(self.data["yaml_file"])) if options.get("mix") else []

    def _training_sets(self) -> list[list[str]]:
        """The images of each dataset."""
        if mix := self._mix(self.uod_options):
            return [[label["im_file"] for label in labels_of(source)] for source in mix]
        return [UodDataset(img_path=self.data["train"], data=self.data, augment=False).im_files]

    def _refuse_changes(self, spec: dict[str, Any], size: int) -> None:
        recorded = {**DEFAULTS, **spec.get(RUN_KEY, {}), **spec}
        for name, value in self.uod_options.items():
            same = is_same(value, recorded[name], size) if name == "restore" else value == recorded[name]
            if not same:
                raise UodError(f"{name}={value}: the run to resume has {name}={recorded[name]}; start a new run")

    def dataset_options(self, mode: str) -> dict[str, Any]:
        options, head = self.options, self.network.model[-1]
        if mode == "val":
            given = {name: options[name] for name in ("look_ahead",) if options[name] is not None}
            extra = scoring_set(info_of(self.network), motion.requested(given, self.network))
            if has_our_layers(self.network.yaml):
                extra["rect"] = getattr(head, "scored_on_rectangles", False)
        else:
            extra = self._crop_set() if uses_crops(options) else {}
        return {"contrast_stretch": options["contrast_stretch"], **extra}

    def _crop_set(self) -> dict[str, Any]:
        options = self.options
        unused = [name for name in NOT_WITH_CROPS if {**vars(self.args), **options}[name]]
        if unused or self.data["channels"] != 3:
            cause = f"{unused[0]}=" if unused else f"images of {self.data['channels']} channels"
            raise UodError(f"{cause} cannot be used with crop=, water= or motion=; set them to 0 and False")
        crop = options["crop"] or DEFAULT_CROP
        mix = self._mix(options)
        can_ignore = getattr(self.network.model[-1], "can_ignore_regions", False)
        if any(source.has_ignored_regions for source in mix) and not can_ignore:
            raise UodError(f"{options['mix']}: only YOLO-UOD2's head can use `ignore` and `negatives`")
        given = {name: options[name] for name in ("water", "motion", "min_imgsz")}
        return {"kind": CropDataset, "crop": crop, "mix": mix, **given}

    def get_validator(self) -> Any:
        return adopted(super().get_validator())

    def set_class_weights(self) -> None:
        """Ultralytics' last step between reading the labels and copying the model for its running average."""
        super().set_class_weights()
        head = self.network.model[-1]
        if hasattr(head, "fit_to_boxes") and not self.resume:
            head.fit_to_boxes(self._box_sizes)

    def _setup_train(self) -> None:
        super()._setup_train()
        if RANK <= 0:
            self._report()
            self._report_frozen()

    def _box_sizes(self) -> np.ndarray:
        """Width and height of each training box, in pixels at `imgsz`."""
        labels = self.train_loader.dataset.labels
        sizes = [label["bboxes"][:, 2:] * label["shape"][::-1] / max(label["shape"]) for label in labels]
        if not any(map(len, sizes)):
            raise UodError(f"{self.args.data}: no training box is of classes={self.args.classes}")
        return np.concatenate(sizes) * self.args.imgsz

    def _report(self) -> None:
        options = self.options
        arguments = {name: value for name, value in vars(self.args).items() if name != "save_dir"}
        YAML.save(self.save_dir / "args.yaml", {**arguments, **options, "restore": options["restore"] or "off"})
        in_use = [f"{name}={value}" for name, value in options.items() if value != DEFAULTS[name]]
        if in_use:
            LOGGER.info(f"uod_plugin: {', '.join(in_use)}")
        # One dataset at a time: beside another, a folder of numbered photos would read as a clip.
        train, val = self.train_loader.dataset, list(map(Path, self.test_loader.dataset.im_files))
        for source, labels in groupby(train.labels, lambda label: label.get("source")):
            if leak := leak_warning([Path(label["im_file"]) for label in labels], val):
                LOGGER.warning(leak if source is None else f"{train.mix[source].dataset.file}: {leak}")

    def _report_frozen(self) -> None:
        """Ultralytics lists each tensor, and its manual's `freeze=10` suits only its own backbones."""
        layers, backbone = self.network.model, len(self.network.yaml["backbone"])
        trained = {number: [w.requires_grad for w in layer.parameters()] for number, layer in enumerate(layers)}
        frozen = [number for number, flags in trained.items() if flags and not any(flags)]
        if frozen:
            named = ", ".join(f"{number} ({type(layers[number]).__name__})" for number in frozen)
            say = LOGGER.warning if max(frozen) >= backbone else LOGGER.info
            say(f"freeze={self.args.freeze} freezes the layers {named}. freeze={backbone} is the backbone alone.")
