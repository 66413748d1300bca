"""Ultralytics' dataset, made to read strictly and to write nothing over a user's files."""

from __future__ import annotations

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_file_speeds, exif_size, get_split_fraction
from ultralytics.utils import LOGGER, NUM_THREADS, colorstr

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image
from uod_plugin.data.dataset import SPLITS, Dataset
from uod_plugin.data.inspection import inspect_all
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.readers.yolo import list_images
from uod_plugin.data.yolo_labels import LabelFinder, read_labels
from uod_plugin.restore import Restoration


class UodDataset(YOLODataset):
    """`contrast_stretch` is the share of training samples whose contrast is changed at random."""

    restoration: Restoration | None = None  # set by `restore_dataset`, after which `load_image` restores

    def __init__(self, *, contrast_stretch: float = 0, **kwargs: Any) -> None:
        self.contrast_stretch = contrast_stretch
        super().__init__(**kwargs)

    @property
    def npy_files(self) -> list[Path]:
        return self._npy_files

    @npy_files.setter
    def npy_files(self, _beside_the_images: list[Path]) -> None:
        # Ultralytics takes a user's `0001.npy`, say a depth map, for its cache of `0001.jpg`, and overwrites it.
        self._npy_files = [Path(f"{image}.cache.npy") for image in self.im_files]

    def get_img_files(self, img_path: str | list[str]) -> list[str]:
        """The images that `uod data` would find: a list's relative paths never start at the working directory."""
        entries = tuple(map(Path, img_path if isinstance(img_path, list) else [img_path]))
        split, ledger = next((split for split in SPLITS if self.data.get(split) == img_path), "val"), Ledger()
        dataset = Dataset(Path(self.data["yaml_file"]), Path(self.data["path"]), (), {split: entries})
        files = sorted(map(str, list_images(dataset, ledger)[split]))
        if ledger.findings:
            raise UodError(str(ledger.findings[0]))
        files = files[: self.fraction if isinstance(self.fraction, int) else max(round(len(files) * self.fraction), 1)]
        check_file_speeds(files, prefix=self.prefix)  # it draws random numbers, so a seed means the same as in stock
        return files

    def get_labels(self) -> list[dict[str, Any]]:
        """Read every label afresh: a cache would be written among the user's files."""
        find = LabelFinder()
        files = [find(Path(image)) for image in self.im_files]
        with ThreadPoolExecutor(NUM_THREADS) as pool:
            self.shapes = dict(zip(self.im_files, pool.map(upright_shape, self.im_files)))
        self._warn_of_dim_images()
        class_count = 2**24 if self.single_cls else self.data["nc"]
        posed = self.data.get("has_keypoints", False)
        rows = [read_labels(file, class_count, posed) if file else np.zeros((0, 5), np.float32) for file in files]
        boxes, unlabelled = sum(map(len, rows)), files.count(None)
        if not boxes and (self.augment or unlabelled == len(files)):
            raise UodError(f"{self.img_path}: no labels were found; those of images/a.jpg belong in labels/a.txt")
        LOGGER.info(f"{self.prefix}{len(files)} images, {boxes} boxes; {unlabelled} images have no label file")
        common = {"keypoints": None, "normalized": True, "bbox_format": "xywh"}
        return [
            dict(common, im_file=image, shape=self.shapes[image], cls=row[:, :1], bboxes=row[:, 1:], segments=[])
            for image, row in zip(self.im_files, rows)
        ]

    def _warn_of_dim_images(self) -> None:
        """A camera writes all its files alike, so a sample of those that can hold 16 bits tells."""
        deep = [Path(file) for file in self.im_files if file.lower().endswith((".png", ".tif", ".tiff"))]
        sample = deep[:: max(len(deep) // 16, 1)]
        cautions = [f"{file}: {seen.caution}" for file, seen in zip(sample, inspect_all(sample)) if seen.caution]
        if cautions:
            LOGGER.warning(f"{cautions[0]}. `uod data check` lists all such files.")

    def build_transforms(self, hyp: Any) -> Any:
        transforms = super().build_transforms(hyp)
        if self.augment and self.contrast_stretch:
            transforms.insert(-1, _RandomContrast(self.contrast_stretch))
        return transforms


def build_dataset(args: Any, data: dict[str, Any], path: Any, mode: str, kind: type = UodDataset, **own: Any) -> Any:
    """A `kind` of dataset for a trainer's or validator's `args`. `own` arguments win over those that `args` give."""
    is_training = mode == "train"
    arguments = {
        **{name: getattr(args, name) for name in ("imgsz", "rect", "task", "classes")},
        "cache": args.cache or None,
        "single_cls": bool(args.single_cls),
        "fraction": get_split_fraction(args.fraction, mode if is_training else args.split),
        "pad": 0.0 if is_training else 0.5,
        "prefix": colorstr(f"{mode}: "),
    }
    return kind(img_path=path, data=data, hyp=args, augment=is_training, **{**arguments, **own})


class _RandomContrast:
    def __init__(self, share: float) -> None:
        self.share = share

    def __call__(self, sample: dict[str, Any]) -> dict[str, Any]:
        if random.random() < self.share:
            mean = sample["img"].mean()
            levels = (np.arange(256) - mean) * random.uniform(0.7, 1.6) + mean
            sample["img"] = levels.round().clip(0, 255).astype(np.uint8)[sample["img"]]
        return sample


def upright_shape(file: str) -> tuple[int, int]:
    """The upright height and width of an image that can be trained on."""
    try:
        with Image.open(file) as image:
            if image.format == "PNG":
                image.verify()
        with Image.open(file) as image, open(file, "rb") as raw:
            width, height = exif_size(image)
            raw.seek(-2, 2)
            if image.format == "JPEG" and raw.read() != b"\xff\xd9":
                read_image(Path(file))  # bytes after the end do no harm; a file cut short fails here
    except UodError as error:
        raise UodError(f"{error}; repair or remove it") from None
    except Exception as error:  # Pillow's decoders raise many types
        cause = "unknown format" if isinstance(error, ImportError) else error  # Ultralytics tried a HEIF plugin
        raise UodError(f"{file}: cannot be read as an image ({cause}); repair or remove it") from None
    return height, width
