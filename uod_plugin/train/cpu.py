"""Fast training and inference on a CPU."""

from __future__ import annotations

import torch

from uod_plugin.common.cores import usable_cores
from uod_plugin.integration import activation


def has_bfloat16() -> bool:
    """Whether bfloat16 runs in hardware. Where oneDNN only emulates it, it is slower than FP32."""
    in_hardware = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return bool(in_hardware and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def use_all_cores(processes: int) -> None:
    """The cores that we may use, shared among the processes of one run. OMP_NUM_THREADS overrides."""
    requested = activation.requested_threads or ""
    threads = int(requested) if requested.isdecimal() and processes < 2 else usable_cores(processes)
    torch.set_num_threads(max(threads, 1))
