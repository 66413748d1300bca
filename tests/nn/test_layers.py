import numpy as np
import pytest
import torch
from scipy.signal import correlate2d
from scipy.special import expit
from torch.utils.flop_counter import FlopCounterMode
from ultralytics import YOLO

from uod_plugin.nn import AnchorDetect, CSPRoute, CSPTiny, FullCBAM, SymDilaConv, TimmBackbone, TwoViews


def test_sym_dila_conv_sees_13_by_13_with_no_holes():
    torch.manual_seed(0)
    x = torch.randn(1, 16, 21, 21, requires_grad=True)
    SymDilaConv(16, 16).eval()(x)[0, :, 10, 10].sum().backward()
    expected = np.pad(np.ones((13, 13), bool), 4)
    assert np.array_equal(x.grad[0].abs().sum(0).numpy() > 0, expected)


@pytest.mark.parametrize(
    ("name", "mib", "multiply_adds"), [("yolov4-tiny.yaml", 22.4, 3.47e9), ("yolo-uod.yaml", 24.2, 3.84e9)]
)
def test_sizes_are_within_5_percent_of_the_papers(name, mib, multiply_adds):
    model = YOLO(name).model.eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, 416, 416))
    assert model.model[-1].nc == 6
    assert sum(p.numel() for p in model.parameters()) * 4 / 2**20 == pytest.approx(mib, rel=0.05)
    assert counter.get_total_flops() / 2 == pytest.approx(multiply_adds, rel=0.05)


def two_views(channels, overview_stages=(1, 2, 3)):
    detail, overview = TimmBackbone(channels, "resnet10t", [1, 2, 3, 4]), TimmBackbone(3, "resnet10t", overview_stages)
    return TwoViews(detail, overview, torch.nn.ReLU())


@pytest.mark.parametrize("channels", [1, 3, 7])
def test_an_overview_changes_nothing_until_its_joins_are_trained(channels):
    torch.manual_seed(0)
    layer, x = two_views(channels).eval(), torch.rand(1, channels, 64, 96)
    assert all(map(torch.equal, layer(x), layer.detail(x)))
    for join in layer.joins:
        torch.nn.init.ones_(join.mix[-1].bn.weight)
    assert list(map(torch.equal, layer(x), layer.detail(x))) == [True, False, False, False]


def test_training_leaves_an_overview_as_it_is():
    layer = two_views(3).train()
    before = {name: tensor.clone() for name, tensor in layer.overview.state_dict().items()}
    sum(level.square().sum() for level in layer(torch.rand(2, 3, 64, 64))).backward()
    torch.optim.AdamW(layer.parameters()).step()
    torch.testing.assert_close(dict(layer.overview.state_dict()), before, atol=0, rtol=0)
    assert all(join.mix[-1].bn.weight.any() for join in layer.joins)


def test_an_overview_of_other_strides_is_refused():
    with pytest.raises(ValueError, match=r"strides, \[8, 16, 32\], must be half of the last ones of \[4, 8, 16, 32\]"):
        two_views(3, (2, 3, 4))


def test_cbam_follows_equations_7_and_8():
    torch.manual_seed(0)
    layer, x = FullCBAM(32), torch.randn(1, 32, 9, 11)
    w0, w1 = (layer.channel.mlp[i].weight.detach().numpy()[:, :, 0, 0] for i in (0, 2))
    kernel, f = layer.spatial.conv.weight.detach().numpy()[0], x[0].numpy()
    f = f * expit(sum(w1 @ np.maximum(w0 @ pooled, 0) for pooled in (f.mean((1, 2)), f.max((1, 2)))))[:, None, None]
    f = f * expit(correlate2d(f.mean(0), kernel[0], "same") + correlate2d(f.max(0), kernel[1], "same"))
    np.testing.assert_allclose(layer(x)[0].detach(), f, atol=1e-5)


def test_the_route_is_the_1x1s_output_in_either_memory_layout():
    block, mixed = CSPTiny(8, 32), []
    block.mix.register_forward_hook(lambda _module, _input, output: mixed.append(output))
    x = torch.randn(2, 8, 6, 6)
    plain = CSPRoute(32)(block(x))
    last = CSPRoute(32)(block(x.to(memory_format=torch.channels_last)))
    assert torch.equal(plain, mixed[0])
    torch.testing.assert_close(last, plain, atol=1e-4, rtol=1e-4)


def test_neutral_outputs_decode_to_each_prior_at_its_cells_centre():
    head = AnchorDetect([4], nc=2, anchors=[[10, 20, 30, 40]]).eval()
    head.stride = torch.tensor([16.0])
    for parameter in head.cv2[0][2].parameters():
        parameter.data.zero_()
    features = [torch.randn(1, 4, 2, 3)]
    expected = {(x, y, w, h, 0.25, 0.25) for x in (8, 24, 40) for y in (8, 24) for w, h in ((10, 20), (30, 40))}
    assert set(map(tuple, head(features)[0][0].T.tolist())) == expected
    head.xyxy = True
    assert head(features)[0][0, :4, 0].tolist() == [3, -2, 13, 18]
