import io

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.jit._trace import trace  # as Ultralytics exports

from uod_plugin.common.errors import UodError
from uod_plugin.nn.restoration import RestorationLayer
from uod_plugin.restore import parse_restoration

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

METHODS = ["wiener", "k=8,r=0.01,gamma=1.3", "stretch:gamma=0.8", "grey-world"]
# Each is marked as supported in onnx-tensorrt's operator tables for TensorRT 7.2 and 8.4, on either side of 8.2.
TENSORRT = {"Abs", "Add", "Cast", "Clip", "Concat", "Constant", "Conv", "Div", "Exp", "Floor", "Gather", "Greater"}
TENSORRT |= {"Identity", "Log", "MatMul", "Max", "Min", "Mul", "Range", "ReduceMax", "ReduceMean", "ReduceMin", "Relu"}
TENSORRT |= {"Reshape", "Shape", "Slice", "Split", "Sqrt", "Sub", "Transpose", "Unsqueeze"}
PADDINGS = [(0, 0, 0, 0), (14, 15, 0, 0), (0, 0, 20, 19), (1, 2, 3, 0), (0, 30, 0, 50)]  # top, bottom, left, right


def as_batch(images, paddings):
    padded = [np.pad(i, (p[:2], p[2:], (0, 0)), constant_values=114) for i, p in zip(images, paddings)]
    return torch.from_numpy(np.stack(padded)[..., ::-1].transpose(0, 3, 1, 2) / np.float32(255)).contiguous()


def input_and_expected(scene, restoration, height, width, paddings=PADDINGS):
    images = [scene(height - p[0] - p[1], width - p[2] - p[3], seed) for seed, p in enumerate(paddings)]
    images = [np.roll(image, seed, axis=2) for seed, image in enumerate(images)]  # other casts, in one batch
    return as_batch(images, paddings), as_batch([restoration(image) for image in images], paddings)


def assert_same_to_rounding(actual, expected):
    levels = 255 * (torch.as_tensor(actual) - expected).abs()
    assert levels.mean() < 0.35
    # Rarely, the filter's result is rounded the other way, and the stretch magnifies that one level.
    assert (levels > 1.6).float().mean() < 1e-3


@pytest.mark.parametrize("opset", [12, 13, 18])
@pytest.mark.parametrize("method", METHODS)
def test_onnx_runtime_matches_restore_then_pad_at_any_shape(scene, method, opset):
    restoration, file = parse_restoration(method, 96), io.BytesIO()
    axes = {"x": {0: "batch", 2: "height", 3: "width"}}
    example = (torch.rand(1, 3, 32, 32),)
    layer = RestorationLayer(restoration)
    torch.onnx.export(layer, example, file, input_names=["x"], dynamic_axes=axes, opset_version=opset, dynamo=False)
    assert {node.op_type for node in onnx.load_from_string(file.getvalue()).graph.node} <= TENSORRT
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    for shape in ((64, 96), (97, 61)):
        x, expected = input_and_expected(scene, restoration, *shape)
        assert_same_to_rounding(session.run(None, {"x": x.numpy()})[0], expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_trace_serves_other_shapes(scene, method):
    restoration = parse_restoration(method, 96)
    traced = trace(RestorationLayer(restoration), torch.rand(1, 3, 32, 32))
    x, expected = input_and_expected(scene, restoration, 64, 96)
    assert_same_to_rounding(traced(x), expected)


@given(st.integers(1, 40), st.integers(1, 40), st.tuples(*[st.integers(0, 9)] * 4))
def test_seams_match_for_any_padding(scene, height, width, padding):
    restoration = parse_restoration("wiener", 96)
    x, expected = input_and_expected(scene, restoration, height + sum(padding[:2]), width + sum(padding[2:]), [padding])
    levels = 255 * (RestorationLayer(restoration)(x) - expected).abs()
    assert levels.max() < 4
    assert (levels > 1.6).sum() <= 2


@pytest.mark.parametrize("lines", [np.s_[20], np.s_[5:40], np.s_[:, 9], np.s_[0], np.s_[:, -2:], np.s_[:]])
def test_a_picture_with_lines_of_padding_grey_is_treated_alike_on_both_paths(scene, lines):
    restoration, image, padding = parse_restoration("wiener", 64), scene(48, 64), [(8, 8, 0, 0)]
    image[lines] = 114
    actual = RestorationLayer(restoration)(as_batch([image], padding))
    assert_same_to_rounding(actual, as_batch([restoration(image)], padding))


@pytest.mark.parametrize("method", METHODS)
def test_fp16_is_finite_and_near_fp32(scene, method):
    picture = scene(120, 640)  # enough pixels for a plain sum to pass FP16's 65,504
    frames = [np.full_like(picture, level) for level in (0, 255, 114)] + [picture // 32, 255 - picture // 16, picture]
    x = as_batch(frames, [(4, 4, 0, 0)] * len(frames))
    layer = RestorationLayer(parse_restoration(method, 640))
    exact, half = layer(x), layer.half()(x.half())
    assert half.dtype == torch.float16
    assert half.isfinite().all()
    assert (255 * (half - exact).abs().mean(dim=(1, 2, 3)) < 1).all()
    assert torch.equal(half[:, :, :4], x.half()[:, :, :4])


def test_clahe_is_refused_with_the_reason():
    with pytest.raises(UodError, match=r"clahe.*histograms"):
        RestorationLayer(parse_restoration("clahe", 640))
