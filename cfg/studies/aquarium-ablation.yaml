# The five rows of the YOLO-UOD paper's ablation on photos, from the packaged starting weights, with three more models.
#   uod study aquarium-ablation.yaml --out aquarium-ablation
# aquarium.yaml says where to put the photos.
title: Aquarium, ablation
data: aquarium.yaml
seeds: [0, 1, 2]
checkpoint: last # no epoch is chosen on val, so val scores are as unbiased as test scores
options:
  cfg: cfg/recipes/underwater.yaml # for the stock model too, which learns faster with it than with its own defaults
  epochs: 60
  imgsz: 320
  val: false
  cache: ram
models:
  - {label: YOLOv4-tiny, model: yolov4-tiny.yaml}
  - {label: with SymDilaConv, model: yolov4-tiny-dila.yaml}
  - {label: with FPNAttention, model: yolov4-tiny-fpna.yaml}
  - {label: with both, model: yolo-uod.yaml, options: {label_smoothing: 0}}
  - {label: YOLO-UOD, model: yolo-uod.yaml}
  - {label: YOLO-UOD by equation 5, model: yolo-uod-eq5.yaml}
  - {label: YOLO-UOD + Wiener, model: yolo-uod.yaml, options: {restore: wiener}}
  - {label: YOLO26n from random weights, model: yolo26n.yaml}
