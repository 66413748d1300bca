"""The training loop. Ultralytics' trainer needs a dataset on disk, and counts in epochs, which a few frames make tiny.

Three things keep what the network knew: a low rate, batch norms that keep their statistics, and the same disguises
that it was first trained on, among them made-up backgrounds for frames that have none.
"""

from __future__ import annotations

import copy
import random
from dataclasses import replace
from functools import partial
from typing import Any, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uod_plugin.augment.backgrounds import PHOTOS, with_made_up_background
from uod_plugin.augment.cropping import Geometry, cropped, packed
from uod_plugin.augment.cutouts import cut_out
from uod_plugin.augment.scene import Scene
from uod_plugin.augment.variation import varied
from uod_plugin.common.progress import watched
from uod_plugin.loss.centre_loss import CentreLoss
from uod_plugin.models.info import info_of
from uod_plugin.nn import depthwise
from uod_plugin.train import cpu
from uod_plugin.train.few_images import LOW_RATE, keep_statistics
from uod_plugin.train.mosaics import as_sample, collated

SIDE, BATCH = 448, 2  # a step's mosaics, which hold about eight crops
GEOMETRY, WATER, PASTING = Geometry(scale=0.6, degrees=0, fliplr=0.5, flipud=0), 0.5, 0.3
BOX_GAIN, CLASS_GAIN, NAMING_GAIN = 1.0, 1.5, 0.3
WARM_UP = 0.05  # of the steps


def fitted(start: Any, scenes: Sequence[Scene], steps: int, splits_a_class: bool) -> Any:
    """A copy of the network `start`, trained on `scenes`. `splits_a_class` says that its classes were one before."""
    network = copy.deepcopy(start).train().requires_grad_(True).to(memory_format=torch.channels_last)
    keep_statistics(network)
    head, bfloat16 = network.model[-1], cpu.has_bfloat16()
    loss = CentreLoss(head, BOX_GAIN, CLASS_GAIN, 0, None)
    # Many classes are seldom learnt from a few frames, and a term that never falls would spoil the boxes.
    loss.naming_gain = NAMING_GAIN / (head.nc - 1) if splits_a_class else None
    optimiser = torch.optim.Adam(network.parameters(), LOW_RATE, foreach=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min((n + 1) / (WARM_UP * steps), 1 - n / steps))
    for layer in network.modules():
        if bfloat16 and type(layer) is nn.Conv2d:
            vars(layer)["_conv_forward"] = partial(_convolved, layer)

    for _, batch in zip(watched(range(steps), "Learning", steps), _batches(start, scenes)):
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            outputs = network(batch["img"] / 255)
        optimiser.zero_grad()
        loss(outputs, batch)[0].sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimiser.step()
        schedule.step()
    return blended(start, network, 1)


def blended(start: Any, tuned: Any, share: float) -> Any:
    """A copy of `start` whose weights go that share of the way to `tuned`'s, rounded as a checkpoint holds them."""
    network, target = copy.deepcopy(start), tuned.state_dict()
    for name, weight in network.state_dict().items():
        if weight.is_floating_point():
            weight.copy_(weight.lerp(target[name], share).half())
    return network


def _batches(network: Any, scenes: Sequence[Scene]) -> Iterator[dict[str, Any]]:
    info = info_of(network)
    # A photo's animals are cut out by their difference from the water that is smeared over them.
    with_backgrounds = (with_made_up_background(scene) if scene.background is None else scene for scene in scenes)
    cutouts = list(filter(None, (list(cut_out(scene)) for scene in with_backgrounds)))

    def crop_for(room: tuple[int, int]) -> Scene:
        crop = cropped(random.choice(scenes), room, 1, GEOMETRY)
        as_video = info.motion and crop.background is None
        if crop.background is not None and random.random() < PHOTOS:  # the model must still serve for those
            crop = replace(crop, background=None)
        return varied(crop, cutouts, pasting=PASTING, water=WATER, as_video=as_video, disguise=len(info.names) == 1)

    while True:
        yield collated([as_sample(packed(min(SIDE, *info.imgsz), crop_for, motion=info.motion)) for _ in range(BATCH)])


def _convolved(layer: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return depthwise.conv2d(F.conv2d, x, weight, bias, layer.stride, layer.padding, layer.dilation, layer.groups)
