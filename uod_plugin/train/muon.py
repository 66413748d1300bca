"""Muon (Jordan et al. 2024), with its steps scaled to AdamW's as in Liu et al. 2025.

PyTorch's own takes no convolutions. timm's always works in bfloat16, which many CPUs and older GPUs only emulate.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from uod_plugin.train import cpu

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
STEP_RMS = 0.2
"""That of a typical step of AdamW at a rate of 1, so that both can share a rate and a weight decay."""


class Muon(torch.optim.AdamW):
    """Filters follow their momentum with its singular values levelled. All other weights are left to AdamW."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) > 1:
                    self._step_filters(weight, group)
                    weight.grad = None  # so AdamW passes it by
        return super().step(closure)

    def _step_filters(self, weight: Any, group: dict[str, Any]) -> None:
        state, momentum = self.state[weight], group["betas"][0]
        if not state:
            state.update(step=torch.tensor(0.0), exp_avg=torch.zeros_like(weight))  # AdamW loads none without `step`
        nesterov = weight.grad.lerp_(state["exp_avg"].lerp_(weight.grad, 1 - momentum), momentum)
        # Channels last, as the filters lie in memory on a CPU. The order of the columns has no effect.
        filters = weight.movedim(1, -1)
        step = levelled(nesterov.movedim(1, -1).flatten(1))
        filters.mul_(1 - group["lr"] * group["weight_decay"])
        filters.add_(step.reshape(filters.shape), alpha=-group["lr"] * STEP_RMS * max(step.shape) ** 0.5)


def levelled(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values of about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return levelled(matrix.T).T
    rows = (matrix / (matrix.norm() + 1e-12)).to(_fast_type(matrix.device))
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = rows @ rows.T
        rows = torch.addmm(rows, torch.addmm(gram, gram, gram, beta=b, alpha=c), rows, beta=a)
    return rows


def _fast_type(device: torch.device) -> torch.dtype:
    on_gpu = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return torch.bfloat16 if on_gpu or (device.type == "cpu" and cpu.has_bfloat16()) else torch.float32
