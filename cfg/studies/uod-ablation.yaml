# Table 3 of the YOLO-UOD paper: what each of its three parts adds.
#   uod study uod-ablation.yaml --out ablation --data YOUR.yaml
title: YOLO-UOD, ablation
data: brackish.yaml
seeds: [0, 1, 2] # the paper has one run a row, which cannot tell a gain from luck
options:
  cfg: cfg/recipes/paper.yaml
models:
  - {label: YOLOv4-tiny, model: yolov4-tiny.yaml}
  - {label: with SymDilaConv, model: yolov4-tiny-dila.yaml}
  - {label: with FPNAttention, model: yolov4-tiny-fpna.yaml}
  - {label: with both, model: yolo-uod.yaml, options: {label_smoothing: 0}}
  - {label: YOLO-UOD, model: yolo-uod.yaml}
