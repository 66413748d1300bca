# Do YOLO-UOD's modules, and restoration, help on photos?
#   uod study aquarium-study.yaml --out aquarium-study
# aquarium.yaml says where to put the photos. The data.yaml that comes with them leaves out the test split.
title: Aquarium
data: aquarium.yaml
seeds: [0, 1]
checkpoint: best
options:
  cfg: cfg/recipes/underwater.yaml # for the stock model too, which learns faster with it than with its own defaults
  epochs: 22
  imgsz: 288
  warmup_epochs: 1
  close_mosaic: 3
  cache: ram
models:
  - {label: YOLOv4-tiny, model: yolov4-tiny.yaml}
  - {label: YOLO-UOD, model: yolo-uod.yaml}
  - {label: YOLO-UOD + Wiener, model: yolo-uod.yaml, options: {restore: wiener}}
  - {label: YOLO26n, model: yolo26n.yaml, options: {box: 7.5, cls: 0.5}} # its loss keeps its own gains
