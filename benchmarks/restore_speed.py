"""Time restoration on one thread: on arrays against NumPy's FFT, and in a graph against the network.

python benchmarks/restore_speed.py ../shared/data
"""

from __future__ import annotations

import io
import sys
import time
import warnings
from pathlib import Path
from typing import Callable

import cv2
import numpy as np
import onnxruntime
import torch
from ultralytics import YOLO

from uod_plugin.nn.restoration import RestorationLayer
from uod_plugin.restore import Restoration


def fft_filter(image: np.ndarray, k: float = 6, r: float = 0.08) -> np.ndarray:
    """The Wiener filter as a textbook has it."""
    rho = np.hypot(np.fft.fftfreq(image.shape[0])[:, None], np.fft.fftfreq(image.shape[1]))
    blur = np.exp(-k * rho ** (5 / 3))
    gain = (1 + r) * blur / (blur**2 + r)
    return np.dstack([np.fft.ifft2(np.fft.fft2(image[..., channel]) * gain).real for channel in range(3)])


def fft_pipeline(image: np.ndarray, gamma: float = 1.0) -> np.ndarray:
    """That filter, a per-channel stretch and gamma."""
    channels = [image[..., channel] for channel in range(3)]
    span = np.clip([5 * channel.std() for channel in channels], 63.75, 255)
    low = np.clip([channel.mean() for channel in channels] - span / 2, 0, 255 - span)
    return (255 * np.clip((fft_filter(image) - low) / span, 0, 1) ** gamma).astype(np.uint8)


def interleaved(work: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median CPU time of each, in ms. Each is timed straight after a call that warms the caches."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds):
        for name, call in work.items():
            call()
            start = time.process_time()
            call()
            times[name].append(1000 * (time.process_time() - start))
    return {name: float(np.median(spent)) for name, spent in times.items()}


def in_onnx_runtime(module: torch.nn.Module, x: torch.Tensor) -> Callable[[], object]:
    file, options = io.BytesIO(), onnxruntime.SessionOptions()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module.eval(), (x,), file, input_names=["x"], opset_version=13, dynamo=False)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    return lambda: session.run(None, {"x": x.numpy()})


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    image = cv2.resize(cv2.imread(str(data / "euvp/degraded/1.jpg")), (416, 416))
    default, with_gamma = Restoration(size=416), Restoration(gamma=0.9, size=416)
    arrays = {
        "FFT filter alone": lambda: fft_filter(image),
        "FFT pipeline": lambda: fft_pipeline(image),
        "ours": lambda: default(image),
        "FFT pipeline, gamma 0.9": lambda: fft_pipeline(image, 0.9),
        "ours, gamma 0.9": lambda: with_gamma(image),
    }
    ms = interleaved(arrays, 30)
    for name, spent in ms.items():
        ours = ms["ours, gamma 0.9" if "gamma" in name else "ours"]
        print(f"416 px, {name:26}{spent:7.2f} ms {spent / ours:5.1f}× ours")

    x = torch.from_numpy(image[..., ::-1].transpose(2, 0, 1) / np.float32(255))[None].contiguous()
    layers = {"wiener": default, "wiener, gamma 0.9": with_gamma}
    layers.update({method: Restoration(method) for method in ("stretch", "grey-world")})
    modules = {"YOLO-UOD": YOLO("yolo-uod.yaml").model.fuse(verbose=False)}
    modules.update({name: RestorationLayer(restoration) for name, restoration in layers.items()})
    ms = interleaved({name: in_onnx_runtime(module, x) for name, module in modules.items()}, 15)
    for name, spent in ms.items():
        print(f"416 px, ONNX Runtime, {name:18}{spent:7.2f} ms {spent / ms['YOLO-UOD']:5.0%} of the network")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
