"""A crop of an animal as a vector, from a backbone that is never trained on the user's species."""

from __future__ import annotations

from itertools import islice
from typing import Any, Callable, Iterable, Sequence

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import fitted
from uod_plugin.common.startup import collector_paused

BACKBONE, DETECTOR = "convnext_tiny.fb_in22k", "uod-fish.pt"
SIDE = 128  # of the backbone's input; 192 names no more fish
FOCUS = 0.25  # the deviation of the pooling weights, as a share of the side: a box's corners show the day's water
BATCH = 4  # crops; a larger batch leaves the CPU's cache, and is slower
_VERSION = 1  # of the method below, for those who keep features


class Embedder:
    """Call it on BGR crops of any size for an (n, `width`) float32 array. Two rows' dot product is their likeness.

    Only features of the same `name` can be compared. `network` takes RGB from 0 to 1, and gives a list of feature maps.
    """

    def __init__(self, name: str, network: Callable[[Any], Sequence[Any]], widths: Sequence[int]) -> None:
        self.name, self.width, self._network = f"{name}-v{_VERSION}", sum(widths), network

    @classmethod
    def pretrained(cls) -> Embedder:
        """On ConvNeXt-T as trained on ImageNet-22k. Only the first use needs a network, for 180 MB."""
        weights = _published_weights()
        with collector_paused():
            import timm
            import torch

        from uod_plugin.train import cpu

        cpu.use_all_cores(1)
        source: Any = {"pretrained": True, "pretrained_cfg_overlay": {"file": weights}}
        try:
            model: Any = timm.create_model(BACKBONE, features_only=True, out_indices=(1, 2, 3), **source)
        except Exception as error:  # the file's reader has error types of its own
            raise UodError(f"{weights}: is damaged; delete it, and it is downloaded again") from error
        dtype = torch.bfloat16 if cpu.has_bfloat16() else torch.float32
        model = model.eval().to(dtype, memory_format=torch.channels_last)
        mean, std = (torch.tensor(model.pretrained_cfg[key]).view(-1, 1, 1) for key in ("mean", "std"))
        return cls(BACKBONE, lambda rgb: model(((rgb - mean) / std).to(dtype)), model.feature_info.channels())

    @classmethod
    def packaged(cls) -> Embedder:
        """On the backbone of the packaged detector. It needs no network and is quicker, but tells species less well."""
        from uod_plugin.common.files import sha256_of
        from uod_plugin.integration.lookup import WEIGHTS
        from uod_plugin.integration.safe_loading import load_model
        from uod_plugin.nn.motion_model import motion_features
        from uod_plugin.nn.timm_backbone import with_norms_folded
        from uod_plugin.train import cpu

        backbone = with_norms_folded(load_model(WEIGHTS / DETECTOR).model.model[0])
        cpu.use_all_cores(1)
        name = f"{DETECTOR}-{sha256_of(WEIGHTS / DETECTOR)[:8]}"
        return cls(name, lambda rgb: backbone(motion_features(rgb))[-3:], backbone.widths[-3:])

    def __call__(self, crops: Iterable[np.ndarray]) -> np.ndarray:
        """`crops` are read a few at a time, so a generator of any length costs little memory."""
        import torch

        views, rows = map(_views, crops), [np.zeros((0, self.width), np.float32)]
        while batch := list(islice(views, BATCH)):
            with torch.inference_mode():
                maps = self._network(torch.from_numpy(np.concatenate(batch)).permute(0, 3, 1, 2) / 255)
            levels = [_pooled(level.float().numpy()).reshape(len(batch), 2, -1).sum(1) for level in maps]
            # The root keeps a few channels of great magnitude from deciding alone.
            rows.append(unit_rows(np.hstack([unit_rows(np.sign(one) * np.sqrt(np.abs(one))) for one in levels])))
        return np.concatenate(rows)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def _published_weights() -> str:
    """The file in Hugging Face's cache. timm would ask the hub for a newer one each time."""
    import huggingface_hub as hub

    file = f"timm/{BACKBONE}", "model.safetensors"
    try:
        cached = hub.try_to_load_from_cache(*file)
        return cached if isinstance(cached, str) else hub.hf_hub_download(*file)
    except Exception as error:  # the hub's client and its HTTP library each have their own
        raise UodError(
            f"{BACKBONE}: species suggestions need this backbone, and it could not be downloaded from huggingface.co "
            f"({type(error).__name__}). Connect once; it takes 180 MB."
        ) from error


def _views(crop: np.ndarray) -> np.ndarray:
    """(2, SIDE, SIDE, 3) RGB: the animal in its true proportions, and mirrored and stretched to fill the square."""
    if not isinstance(crop, np.ndarray) or crop.shape[2:] != (3,) or not crop.size or crop.dtype != np.uint8:
        given = f"{crop.dtype} of {crop.shape}" if isinstance(crop, np.ndarray) else type(crop).__name__
        raise UodError(f"a crop must be a (height, width, 3) BGR array of uint8, not {given}")
    views = np.full((2, SIDE, SIDE, 3), cv2.mean(crop)[:3], np.uint8)
    height, width = fitted(crop.shape, SIDE)
    top, left = (SIDE - height) // 2, (SIDE - width) // 2
    views[0, top : top + height, left : left + width] = _scaled(crop, height, width)
    views[1] = _scaled(crop, SIDE, SIDE)[:, ::-1]
    return views[..., ::-1]


def _scaled(crop: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinks = crop.shape[0] * crop.shape[1] > height * width
    return cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def _pooled(maps: np.ndarray) -> np.ndarray:
    """(B, C, S, S) to (B, C), with most weight in the middle."""
    cells = maps.shape[-1]
    weights = cv2.getGaussianKernel(cells, FOCUS * cells, cv2.CV_32F)
    return np.einsum("bchw,hw->bc", maps, weights * weights.T)
