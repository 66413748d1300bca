import csv
import json

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SIDE = 64


@pytest.fixture(scope="session")
def fixed_model():
    def write(path, names, boxes):
        """An ONNX file in the form of a stock export, which finds `boxes` (class, score, corners) in every image."""
        output = np.zeros((1, 4 + len(names), 16), np.float32)
        for column, (name, score, (left, top, right, bottom)) in enumerate(boxes):
            output[0, :4, column] = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            output[0, 4 + names.index(name), column] = score
        graph = helper.make_graph(
            [helper.make_node("Identity", ["boxes"], ["output0"])],
            "fixed",
            [helper.make_tensor_value_info("images", TensorProto.FLOAT, (1, 3, SIDE, SIDE))],
            [helper.make_tensor_value_info("output0", TensorProto.FLOAT, output.shape)],
            [numpy_helper.from_array(output, "boxes")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        metadata = {"task": "detect", "stride": 32, "batch": 1, "imgsz": [SIDE, SIDE], "args": {}}
        helper.set_model_props(model, {k: str(v) for k, v in {**metadata, "names": dict(enumerate(names))}.items()})
        onnx.save(model, str(path))
        return path

    return write


@pytest.fixture(scope="session")
def grey_dataset():
    def write(root, names, images):
        """`images` maps a path below images/val to its grey level and its labels (class, corners)."""
        for name, (grey, labels) in images.items():
            image, label = root / "images" / "val" / name, (root / "labels" / "val" / name).with_suffix(".txt")
            for file in (image, label):
                file.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(image), np.full((SIDE, SIDE, 3), grey, np.uint8))
            boxes = ((names.index(kind), *np.divide(corners, SIDE)) for kind, corners in labels)
            label.write_text("".join(f"{c} {(x + u) / 2} {(y + v) / 2} {u - x} {v - y}\n" for c, x, y, u, v in boxes))
        (root / "data.yaml").write_text(f"val: images/val\nnames: {json.dumps(names)}\n")
        return root / "data.yaml"

    return write


@pytest.fixture(scope="session")
def read_table():
    def read(path):
        with path.open(newline="", encoding="utf-8") as file:
            return {(row["model"], row["group"], row["class"]): row for row in csv.DictReader(file)}

    return read


@pytest.fixture(scope="session")
def coco_ap():
    def ap(labels, detections, **parameters):
        """mAP50 and mAP50-95 by pycocotools, or None with no labels. `parameters` may hold imgIds and catIds."""
        truth = COCO()
        truth.dataset = labels
        truth.createIndex()
        scorer = COCOeval(truth, truth.loadRes([dict(box) for box in detections]), "bbox")
        vars(scorer.params).update(parameters, areaRng=[[0, 1e10]], areaRngLbl=["all"], maxDets=[300])
        scorer.evaluate()
        scorer.accumulate()
        precision = scorer.eval["precision"]
        return (
            (precision[0][precision[0] >= 0].mean(), precision[precision >= 0].mean()) if precision.max() >= 0 else None
        )

    return ap
