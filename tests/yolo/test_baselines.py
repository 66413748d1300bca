import pickletools
import zipfile

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from torchvision.models.detection import RetinaNet, RetinaNet_ResNet50_FPN_V2_Weights
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FeaturePyramidNetwork, box_convert
from torchvision.ops.feature_pyramid_network import LastLevelP6P7
from torchvision.transforms.functional import normalize
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils import ROOT, YAML

from uod_plugin.common.errors import UodError
from uod_plugin.integration.lookup import CFG
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.loss.retina_loss import RetinaLoss
from uod_plugin.nn import RetinaDetect, RetinaFPN, TimmBackbone

MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"


@pytest.mark.parametrize(
    ("name", "classes", "published", "tolerance"),
    [
        ("yolov3-anchor.yaml", 80, 61_949_149, 0),  # these three: the summaries that Ultralytics' originals print
        ("yolov5s-anchor.yaml", 80, 7_235_389, 0),
        ("yolov5m-anchor.yaml", 80, 21_190_557, 0),
        ("retinanet.yaml", 91, RetinaNet_ResNet50_FPN_V2_Weights.COCO_V1.meta["num_params"], 1e-4),  # adds GroupNorm
    ],
)
def test_parameter_counts_are_the_originals(name, classes, published, tolerance):
    model = DetectionModel(name, nc=classes, verbose=False)
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(published, rel=tolerance)
    assert model.stride.max() == 32  # or 416 px would be rounded up


def test_rird_is_yolov3_with_restoration():
    plain, rird = (YAML.load(CFG / "models" / name) for name in ("yolov3-anchor.yaml", "rird-yolov3.yaml"))
    assert rird == {**plain, "restore": "auto"}


def copy_weights(target, source):
    for theirs, ours in zip(target.parameters(), source.parameters()):
        theirs.data.copy_(ours)


def test_the_pyramid_is_torchvisions():
    ours, theirs = RetinaFPN([4, 6, 10], 8), FeaturePyramidNetwork([4, 6, 10], 8, LastLevelP6P7(10, 8))
    copy_weights(theirs, ours)
    maps = {str(width): torch.randn(1, width, side, side) for width, side in ((4, 12), (6, 6), (10, 3))}
    torch.testing.assert_close(ours(list(maps.values())), list(theirs(maps).values()))


def test_retinanets_boxes_and_loss_are_torchvisions():
    torch.manual_seed(0)
    head = RetinaDetect(8, nc=3).eval()
    head.stride = torch.tensor([8.0, 16.0, 32.0])
    for weight in head.parameters():
        weight.data.normal_(0, 0.15)
    backbone = torch.nn.Identity()
    backbone.out_channels = 8
    reference = RetinaNet(backbone, 3)
    copy_weights(reference.head.regression_head, head.cv2[0])
    copy_weights(reference.head.classification_head, head.cv2[1])
    maps = [torch.randn(1, 8, 16 >> level, 32 >> level) for level in range(5)]
    images = ImageList(torch.zeros(1, 3, 128, 256), [(128, 256)])
    anchors, outputs = reference.anchor_generator(images, maps), reference.head(maps)

    detections, raw = head(maps)
    boxes = box_convert(reference.box_coder.decode_single(outputs["bbox_regression"][0], anchors[0]), "xyxy", "cxcywh")
    expected = torch.cat((boxes, outputs["cls_logits"][0].sigmoid()), 1)
    by_prior = [level.view(-1, 9, 7).transpose(0, 1) for level in expected.split([m[0, 0].numel() * 9 for m in maps])]
    torch.testing.assert_close(detections[0].t(), torch.cat([m.flatten(0, 1) for m in by_prior]), atol=1e-3, rtol=1e-4)

    xywh, classes = torch.tensor([[61.0, 50, 44, 30], [150, 70, 130, 100], [230, 21, 6, 10]]), torch.tensor([2, 0, 1])
    loss = reference.compute_loss([{"boxes": box_convert(xywh, "cxcywh", "xyxy"), "labels": classes}], outputs, anchors)
    batch = {"bboxes": xywh / torch.tensor([256, 128] * 2), "cls": classes, "batch_idx": torch.zeros(3)}
    criterion = RetinaLoss(head, 1.0, 1.0, 0.0, None)
    torch.testing.assert_close(criterion(raw, batch)[0], torch.stack((loss["bbox_regression"], loss["classification"])))
    empty = criterion(raw, {key: value[:0] for key, value in batch.items()})[0]
    assert empty[0] == 0 and 0 < empty[1] < torch.inf


@pytest.fixture
def small_retinanet(tmp_path):
    file = tmp_path / "small.yaml"
    text = (CFG / "models" / "retinanet.yaml").read_text()
    file.write_text(text.replace("resnet50.a1_in1k", MOBILENET) + "width_multiple: 0.125\n")
    return file


def assert_onnx_agrees(model, **arguments):
    session = onnxruntime.InferenceSession(model.export(format="onnx", **arguments))
    images = torch.rand((2, 3, 96, 160) if arguments.get("dynamic") else (1, 3, 64, 64))
    with torch.no_grad():
        expected = model.model(images)[0]
    exported = torch.from_numpy(session.run(None, {"images": images.numpy()})[0])
    torch.testing.assert_close(exported, expected, atol=1e-3, rtol=1e-3)


def test_a_bare_head_trains_further_and_exports(train, tmp_path):
    file = tmp_path / "slim.yaml"
    YAML.save(file, {**YAML.load(CFG / "models" / "yolov5s-anchor.yaml"), "width_multiple": 0.0625})
    train(file)
    first = tmp_path / "runs" / "train" / "weights" / "best.pt"
    load_model(first)
    assert_onnx_agrees(train(first))


def test_retinanet_tracks_by_motion_or_refuses_where_a_tracker_asks_for_features(small_retinanet, tmp_path):
    model, frame = YOLO(small_retinanet), np.zeros((64, 64, 3), np.uint8)
    torch.nn.init.constant_(model.model.model[-1].cv2[1][2].bias, 4)  # so that it is sure of every box
    [result] = model.track(frame, tracker="ultralytics-tracker.yaml", imgsz=64, max_det=3, persist=True)
    assert result.boxes.id is not None

    YAML.save(tmp_path / "cells.yaml", {**YAML.load(ROOT / "cfg" / "trackers" / "botsort.yaml"), "with_reid": True})
    with pytest.raises(UodError, match="with_reid needs one box a cell"):
        model.track(frame, tracker=str(tmp_path / "cells.yaml"), imgsz=64)


def test_retinanet_starts_from_imagenet_and_then_needs_no_hub(
    small_retinanet, train, yolo, quick, words, tmp_path, log
):
    trained = train(small_retinanet, freeze=1)
    assert "random weights" not in log.text
    file = tmp_path / "runs" / "train" / "weights" / "best.pt"
    with zipfile.ZipFile(file) as archive:
        [pickle] = (archive.read(name) for name in archive.namelist() if name.endswith("/data.pkl"))
    assert not [name for op, name, _ in pickletools.genops(pickle) if op.name == "GLOBAL" and name.startswith("timm")]

    published = timm.create_model(MOBILENET, pretrained=True, features_only=True, out_indices=[2, 3, 4]).eval()
    images = torch.rand(1, 3, 64, 64)
    normalised = normalize(images, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    for ours, theirs in zip(load_model(file).model.model[0](images), published(normalised)):
        assert (ours - theirs).norm() < 0.03 * theirs.norm()  # a checkpoint is FP16
    assert_onnx_agrees(trained, dynamic=True)

    no_hub = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty"), "ULTRALYTICS_SAFE_LOAD": "1"}
    assert "random weights" not in yolo("train", f"model={file}", *words(quick), env=no_hub).output
    refused = yolo("train", f"model={small_retinanet}", *words(quick), env=no_hub, ok=False).output
    assert "could not be fetched" in refused and "Traceback" not in refused


def test_pretrained_false_starts_from_random_weights_and_says_so(small_retinanet, train, log):
    train(small_retinanet, pretrained=False)
    assert "the backbone starts from random weights" in log.text and "published weights" not in log.text


def test_pretrained_batch_norm_keeps_its_eps(small_retinanet):
    backbone = YOLO(small_retinanet).model.model[0]
    assert isinstance(backbone, TimmBackbone)
    assert {m.eps for m in backbone.modules() if isinstance(m, torch.nn.BatchNorm2d)} == {1e-5}


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        (MOBILENET, "resnet51x", "has no model 'resnet51x'"),
        (MOBILENET, "'local-dir:resnet18'", "has no model"),
        ("[2, 3, 4]]]", "[4, 2]]]", "rising list"),
        ("[4, 1, RetinaDetect", "[3, 1, RetinaDetect", "reads from a RetinaFPN"),
    ],
)
def test_mistakes_in_a_row_are_named(small_retinanet, right, wrong, cause):
    small_retinanet.write_text(small_retinanet.read_text().replace(right, wrong))
    with pytest.raises(UodError, match=cause):
        YOLO(small_retinanet)
