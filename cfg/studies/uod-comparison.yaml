# Tables 2, 4 and 5 of the YOLO-UOD paper: training time, AP by class, size and speed of six detectors.
#   uod study uod-comparison.yaml --out comparison --data YOUR.yaml
title: YOLO-UOD, comparison
data: brackish.yaml
options:
  cfg: cfg/recipes/paper.yaml
  pretrained: false # the paper starts from ImageNet backbones, but YOLOv3 and YOLOv5 have no starting weights here
models:
  - {label: RetinaNet, model: retinanet.yaml}
  - {label: YOLOv3, model: yolov3-anchor.yaml}
  - {label: YOLOv4-tiny, model: yolov4-tiny.yaml}
  - {label: YOLOv5s, model: yolov5s-anchor.yaml}
  - {label: YOLOv5m, model: yolov5m-anchor.yaml}
  - {label: YOLO-UOD, model: yolo-uod.yaml}
