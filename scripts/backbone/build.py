"""Rebuild `csp-tiny.npz`, the weights from which the backbone of YOLO-UOD and YOLOv4-tiny starts.

    python scripts/backbone/build.py ../shared/data --out runs/backbone

The backbone learns to give the features of an ImageNet ConvNeXt, and to find fish. It goes on where it stopped.
"""

from __future__ import annotations

import argparse
import math
from pathlib import Path

import numpy as np
import torch
from distilling import Student
from ultralytics.utils.torch_utils import init_seeds
from views import Views

from uod_plugin.common.files import atomic_file
from uod_plugin.common.memory import memory_reused
from uod_plugin.train.muon import Muon
from uod_plugin.train.pretrained import CSP_TINY

BATCH, RATE, WARM_UP, SAVE_EVERY = 8, 0.004, 60, 100
FILTER_RMS = 0.05


def train(student: Student, views: Views, steps: int, last: Path) -> None:
    optimizer = Muon(student.parameters(), RATE, betas=(0.9, 0.95), weight_decay=0.02)
    done, losses = 0, []
    if last.exists():
        done, weights, state = torch.load(last)
        student.load_state_dict(weights)
        optimizer.load_state_dict(state)
    init_seeds(done)
    for step in range(done + 1, steps + 1):
        for group in optimizer.param_groups:
            group["lr"] = RATE * min(step / WARM_UP, 1, 1.5 * (1 - step / steps) + 0.02)
        terms = student(views.batch(BATCH))
        optimizer.zero_grad()
        terms.sum().backward()
        optimizer.step()
        losses.append(terms.detach().numpy())
        if step % SAVE_EVERY == 0 or step == steps:
            print(step, "features at three strides, boxes, scores:", np.mean(losses[-SAVE_EVERY:], 0), flush=True)
            with atomic_file(last) as draft:
                torch.save((step, student.state_dict(), optimizer.state_dict()), draft)


def ship(student: Student, file: Path) -> None:
    """Batch norm hides a filter's scale from the output, but the scale sets how fast further training changes it."""
    for block in (block for block in student.trunk.modules() if hasattr(block, "bn")):
        conv, norm = block.conv, block.bn
        factor = FILTER_RMS / math.sqrt(conv.weight.data.square().mean())
        conv.weight.data *= factor
        norm.running_mean *= factor
        norm.weight.data *= (
            factor**-1 * ((factor**2 * norm.running_var + norm.eps) / (norm.running_var + norm.eps)) ** 0.5
        )
        norm.running_var *= factor**2
    weights = {name: tensor for name, tensor in student.trunk.state_dict().items() if tensor.ndim}
    with atomic_file(file) as draft:
        np.savez(draft, **{name: tensor.half().contiguous().numpy() for name, tensor in weights.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=8000)
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    init_seeds(0)
    student = Student().to(memory_format=torch.channels_last)
    with memory_reused():
        train(student, Views(args.data.resolve(), args.out.resolve()), args.steps, args.out / "last.pt")
    ship(student, CSP_TINY)


if __name__ == "__main__":
    main()
