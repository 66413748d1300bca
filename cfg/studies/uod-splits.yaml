# Figure 9 of the YOLO-UOD paper: Friedman's and Nemenyi's tests over three random splits of frames.
#   uod study uod-splits.yaml --out splits --data YOUR.yaml
# On video such splits leak. To measure new footage, write `by: clip`.
title: YOLO-UOD, three splits
data: brackish.yaml
splits:
  D1: {by: frame, ratio: [8, 1, 1], seed: 0}
  D2: {by: frame, ratio: [8, 1, 1], seed: 1}
  D3: {by: frame, ratio: [8, 1, 1], seed: 2}
options:
  cfg: cfg/recipes/paper.yaml
  pretrained: false # YOLOv5 has no starting weights here
models:
  - {label: YOLOv4-tiny, model: yolov4-tiny.yaml}
  - {label: YOLOv5s, model: yolov5s-anchor.yaml}
  - {label: YOLOv5m, model: yolov5m-anchor.yaml}
  - {label: YOLO-UOD, model: yolo-uod.yaml}
