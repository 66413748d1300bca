import pytest
import torch
from torch.nn import functional as F

from uod_plugin.nn import depthwise


@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (5, 1), (5, 2)])
@pytest.mark.parametrize("shape", [(8, 12), (7, 5), (2, 2)])
def test_the_fast_gradients_are_pytorchs(kernel, stride, shape):
    torch.manual_seed(0)
    x, weight = (
        torch.randn(*size).bfloat16().float().requires_grad_() for size in ((2, 16, *shape), (16, 1, kernel, kernel))
    )
    arguments = None, (stride,) * 2, (kernel // 2,) * 2, (1, 1), 16
    wanted, found = F.conv2d(x, weight, *arguments), depthwise.conv2d(None, x, weight, *arguments)
    grad = torch.randn_like(wanted).bfloat16()
    pairs = zip(torch.autograd.grad(found, (x, weight), grad), torch.autograd.grad(wanted, (x, weight), grad.float()))
    for ours, theirs in ((found.float(), wanted), *pairs):
        torch.testing.assert_close(ours, theirs, rtol=0.02, atol=0.05)
