import pytest
import torch
from torch import nn
from ultralytics import YOLO
from ultralytics.nn.modules import Conv
from ultralytics.utils import ROOT

from uod_plugin import nn as our_layers
from uod_plugin.common.errors import UodError
from uod_plugin.integration.lookup import CFG
from uod_plugin.integration.ownership import LAYERS
from uod_plugin.nn import FPNAttention, SymDilaConv

MIXED = """
nc: 2
scales: {n: [0.5, 0.25, 1024], s: [1.0, 0.375, 256]}
backbone:
  - [-1, 1, Conv, [64, 3, 4]]
  - [-1, 4, CSPTiny, [128]]
  - [-1, 1, Conv, [128, 3, 2]]
  - [-1, 1, C2f, [200]]
  - [-1, 1, Conv, [256, 3, 2]]
  - [-1, 1, FullCBAM, [16, 3]]
  - [-1, 1, Conv, [512, 3, 2]]
  - [-1, 1, SymDilaConv, [1000]]
head:
  - [[3, 5, -1], 1, FPNAttention, [300]]
  - [-1, 1, Level, [0]]
  - [-2, 1, Level, [1]]
  - [[3, 9, 10], 1, HEAD]
"""


@pytest.mark.parametrize(
    ("name", "dilated", "attention"),
    [("yolov4-tiny", 0, 0), ("yolov4-tiny-dila", 1, 0), ("yolov4-tiny-fpna", 0, 1), ("yolo-uod", 1, 1)],
)
def test_each_model_has_its_parts_and_is_found_from_any_folder(name, dilated, attention, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = YOLO(f"cfg/models/{name}.yaml").model
    kinds = [type(layer) for layer in model.model]
    assert (kinds.count(SymDilaConv), kinds.count(FPNAttention)) == (dilated, attention)
    assert {type(layer.act) for layer in model.modules() if isinstance(layer, Conv)} == {nn.LeakyReLU}
    assert model.stride.tolist() == [16, 32]
    assert isinstance(Conv.default_act, nn.SiLU)


@pytest.mark.parametrize("name", ["yolo-uod.yaml", "cfg/models/yolo-uod.yaml"])
def test_a_local_file_wins(name, slim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cfg/models").mkdir(parents=True)
    slim.rename(name)
    assert YOLO(name).model.model[1].conv.out_channels == 8


def test_a_yaml_is_known_for_ours_by_each_layer_that_can_be_a_row():
    assert set(LAYERS) == {name for name, kind in vars(our_layers).items() if hasattr(kind, "from_row")}


def test_none_of_our_names_hides_one_of_ultralytics():
    assert not {file.name for file in CFG.rglob("*.yaml")} & {file.name for file in ROOT.rglob("*.yaml")}


@pytest.mark.parametrize(
    ("scale", "head", "width", "repeats", "outputs"),
    [("n", "Detect, [nc]", 256, 2, 84), ("s", "AnchorDetect, [nc]", 96, 4, 252)],
)
def test_our_layers_mix_with_stock_ones_at_any_scale(scale, head, width, repeats, outputs, tmp_path):
    (tmp_path / "yolo9-reef.yaml").write_text(MIXED.replace("HEAD", head))
    model = YOLO(tmp_path / f"yolo9{scale}-reef.yaml").model.eval()
    assert model.model[7].up.conv.out_channels == width
    assert model.model[5].spatial.conv.kernel_size == (3, 3)
    assert len(model.model[1]) == repeats
    assert model(torch.zeros(1, 3, 64, 64))[0].shape == (1, 6, outputs)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("SymDilaConv, [512", "SymDilaCon, [512", "unknown layer or scale 'SymDilaCon'"),
        ("[512, 0.375]", "[512, 0.375, 2]", r"layer 8.*its arguments are \[width, share\]"),
        ("[10, 9, 8]", "[9, 8]", "layer 11.*three layers"),
        ("[10, 9, 8]", "[10, 9, 18]", "layer 11.*does not come before"),
        ("[10, 9, 8]", "[9, 10, 8]", "must match"),
        ("anchors: 3", "anchors: [[1, 2, 3]]", "2 lists of positive w, h pairs"),
        ("label_smoothing: 0.05", "label_smoothing: lots", "from 0 to 1"),
        ("backbone:", "backbone: [", "syntax error"),
        ("nc: 6", "", "nc"),
    ],
)
def test_a_wrong_yaml_is_named_with_its_cause(old, new, cause, slim):
    slim.write_text(slim.read_text().replace(old, new))
    with pytest.raises(UodError, match=cause) as error:
        YOLO(slim)
    assert "slim.yaml" in str(error.value)
    assert isinstance(Conv.default_act, nn.SiLU)
