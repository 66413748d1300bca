"""Restoration as a layer, so that an exported file needs nothing in front of it.

`uod_plugin.restore` is the definition: it restores an image, which is then padded. This layer gets the padded input,
finds the image in it, and does the same sums. It uses only operators that TensorRT 8.2 has, and takes means of
values within ±1, one axis at a time, so that nothing overflows in FP16.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import PADDING
from uod_plugin.restore import Restoration, colour
from uod_plugin.restore.wiener import taps


class RestorationLayer(nn.Module):
    """(B, 3, H, W) RGB in 0..1 to the same. Letterbox padding on any side of each image passes through."""

    def __init__(self, restoration: Restoration) -> None:
        super().__init__()
        if not restoration.in_graph:
            raise UodError(f"restore={restoration.method} cannot be put in an exported graph: it needs histograms")
        self.restoration = restoration
        self.wiener = MaskedWiener(restoration.k, restoration.r) if restoration.filters else None

    def extra_repr(self) -> str:
        return str(self.restoration)

    def forward(self, x: Tensor) -> Tensor:
        off_grey = (x - PADDING / 255).abs()
        rows = _first_to_last(off_grey.amax(3).amax(1)).unsqueeze(1).unsqueeze(3)
        columns = _first_to_last(off_grey.amax(2).amax(1)).unsqueeze(1).unsqueeze(2)
        mask = rows * columns

        def image_mean(masked: Tensor) -> Tensor:
            by_row = masked.mean(3, keepdim=True) / columns.mean(3, keepdim=True).clamp(1e-4, 1)
            return by_row.mean(2, keepdim=True) / rows.mean(2, keepdim=True).clamp(1e-4, 1)

        mean = image_mean(x * mask)
        if self.restoration.method == "grey-world":
            restored = _grey_world(x, mean)
        else:
            centred = (x - mean) * mask
            deviation = image_mean(centred * centred).sqrt()
            sharp = x if self.wiener is None else _to_bytes(self.wiener(centred, rows, columns) + mean)
            restored = _stretch(sharp, mean, deviation, self.restoration.gamma)
        return restored * mask + (1 - mask) * (PADDING / 255)


class MaskedWiener(nn.Module):
    """The Wiener kernel on an input that is zero outside the image. A neighbour there counts as the centre pixel."""

    down: Tensor
    across: Tensor
    colour_down: Tensor
    colour_across: Tensor

    def __init__(self, k: float, r: float) -> None:
        super().__init__()
        down, across = (torch.tensor(side) for side in taps(k, r))
        self.reach = down.shape[1] // 2
        self.register_buffer("down", down[:, None, :, None].clone())
        self.register_buffer("across", across[:, None, None, :].clone())
        self.register_buffer("colour_across", self.across.repeat(3, 1, 1, 1))
        self.register_buffer("colour_down", self.down.transpose(0, 1).repeat(3, 1, 1, 1))

    def forward(self, x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """`rows` (B, 1, H, 1) and `columns` (B, 1, 1, W) are 1 within the image."""
        conv, sideways, upright = nn.functional.conv2d, (0, self.reach), (self.reach, 0)
        filtered = conv(
            conv(x, self.colour_across, padding=sideways, groups=3), self.colour_down, padding=upright, groups=3
        )
        # The mask is rows × columns, so the weight that falls within it takes two thin convolutions and a product.
        inside_y = conv(rows, self.down, padding=upright).transpose(1, 3)  # (B, 1, H, rank)
        inside_x = conv(columns, self.across, padding=sideways).transpose(1, 2)  # (B, 1, rank, W)
        return filtered + x * (1 - inside_y @ inside_x)


def _first_to_last(off_grey: Tensor) -> Tensor:
    """(B, N): 1 from the first line that is not padding to the last. Grey lines between them belong to the image."""
    live = (off_grey > 0.5 / 255).type_as(off_grey)
    length = off_grey.size(1)
    place = (torch.arange(length) - length // 2).type_as(off_grey).unsqueeze(0)  # FP16 counts exactly to ±2048
    aside = (1 - live) * 30000
    first, last = (place + aside).amin(1, keepdim=True), (place - aside).amax(1, keepdim=True)
    return (torch.min(place - first, last - place) + 1).clamp(0, 1)


def _to_bytes(x: Tensor) -> Tensor:
    """Round as the array code does after the filter; the stretch would magnify the difference."""
    return (x.clamp(0, 1) * 255 + 0.5).floor() * (1 / 255)


def _stretch(x: Tensor, mean: Tensor, deviation: Tensor, gamma: float) -> Tensor:
    span = (colour.SIGMAS * deviation).clamp(1 / colour.MAX_GAIN, 1)
    span = torch.max(span, span.amax(1, keepdim=True) / colour.MAX_GAIN_RATIO)
    grey = mean.mean(1, keepdim=True)
    target = grey + colour.LIFT * (0.5 - grey) + colour.CAST_KEPT * (mean - grey)
    low = torch.min((mean - span * target).relu(), 1 - span)
    stretched = ((x - low) / span).clamp(0, 1)
    if gamma != 1:
        stretched = (stretched.clamp(1e-7, 1).log() * gamma).exp()  # ONNX Runtime's Pow is several times slower

    red, green, blue = stretched.split([1, 1, 1], 1)
    source_red, source_green, source_blue = x.split([1, 1, 1], 1)
    much_red = (mean + colour.RED_SIGMAS * deviation)[:, :1]
    red_behind = (green - colour.RED_LAG_KEPT * (source_green - source_red).relu()).relu()
    red_ceiling = red_behind + colour.RED_GAIN * (source_red - torch.min(source_green, much_red)).relu()
    blue_lead = (source_blue - source_green).relu()
    blue_floor = torch.min(green + colour.BLUE_LEAD_KEPT * blue_lead, 2 * blue_lead).clamp(max=1)
    return torch.cat([torch.min(red, red_ceiling), green, torch.max(blue, blue_floor)], 1)


def _grey_world(x: Tensor, mean: Tensor) -> Tensor:
    mean = mean + 1 / 255
    limit = colour.MAX_GREY_WORLD_GAIN
    return (x / (mean / mean.mean(1, keepdim=True)).clamp(1 / limit, limit)).clamp(0, 1)
