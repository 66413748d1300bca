"""Gradients of depthwise convolutions from the few kernels that oneDNN runs fast in bfloat16.

On its own it falls back to reference code for a stride of 2 and for 5×5 weights, which is then half of the time
that a MobileNet takes to train.
"""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight


def conv2d(stock: Callable[..., Tensor], x: Tensor, weight: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Stands in for `F.conv2d`, which is `stock`, under bfloat16 autocast on a CPU."""
    if len(args) == 5:
        bias, stride, padding, dilation, groups = args
        kernel = weight.shape[2]
        depthwise = bias is None and weight.shape == (groups, 1, kernel, kernel) and groups > 1
        plain = padding == (kernel // 2,) * 2 and dilation == (1, 1)
        if depthwise and plain and (kernel, stride) in ((3, (2, 2)), (5, (1, 1)), (5, (2, 2))):
            return _Depthwise.apply(x.bfloat16(), weight.bfloat16(), stride[0])
    return stock(x, weight, *args, **kwargs)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return torch.conv2d(x, weight, None, stride, weight.shape[2] // 2, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, weight), [grad], stride = ctx.saved_tensors, grads, ctx.stride
        width, reach = len(weight), weight.shape[2] // 2
        spaced = grad
        if stride > 1:
            spaced = torch.zeros_like(x)
            spaced[:, :, ::stride, ::stride] = grad
        x_grad = torch.conv2d(spaced, weight.flip(2, 3), None, 1, reach, 1, width)

        def of_3x3(part: Tensor, padding: int) -> Tensor:
            return conv2d_weight(part, (width, 1, 3, 3), grad, stride, padding, 1, width)

        if reach == 1:
            return x_grad, of_3x3(x, 1), None
        # A 5×5 kernel is four 3×3 corners that overlap.
        padded, weight_grad = F.pad(x, (2, 2, 2, 2)), torch.empty_like(weight)
        for top in (0, 2):
            for left in (0, 2):
                part = padded[:, :, top : top + x.shape[2] + 2, left : left + x.shape[3] + 2]
                weight_grad[:, :, top : top + 3, left : left + 3] = of_3x3(part, 0)
        return x_grad, weight_grad, None
