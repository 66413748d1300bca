"""Back ends that several threads call at once."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from uod_plugin.infer.backends import open_backend, silence_runtimes


def test_openvino_runs_its_first_inference_alone_and_later_ones_together(tmp_path, monkeypatch):
    """Two first inferences at once can block each other for ever, which chance shows only once in a while."""
    silence_runtimes()
    openvino = pytest.importorskip("openvino", reason="needs the openvino extra")
    from openvino import opset13

    image = opset13.parameter([1, 3, 32, 32], np.float32)
    openvino.save_model(openvino.Model([opset13.negative(image)], [image]), tmp_path / "negative.xml")
    (tmp_path / "metadata.yaml").write_text("{task: detect, imgsz: [32, 32], stride: 32, names: {0: fish}}")
    stock, events, both = openvino.InferRequest.infer, [], threading.Barrier(2, timeout=30)

    def infer(request, tensor, **options):
        events.append("begins")
        both.wait() if tensor.max() == 2 else time.sleep(0.2)
        output = stock(request, tensor, **options)
        events.append("ends")
        return output

    def work(_):
        first = backend(np.full((1, 3, 32, 32), 1, np.float32)).mean()
        both.wait()
        return first, backend(np.full((1, 3, 32, 32), 2, np.float32)).mean()

    monkeypatch.setattr(openvino.InferRequest, "infer", infer)
    backend = open_backend(tmp_path, workers=2)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, range(2))) == [(-1, -2)] * 2
    assert events[:2] == ["begins", "ends"]
