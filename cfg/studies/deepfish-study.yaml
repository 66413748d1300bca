# The same models on sites that they have never seen, and one on a random split of frames, to show what leakage is worth.
#   uod study deepfish-study.yaml --out deepfish-study --data deepfish/data.yaml
title: DeepFish
data: deepfish.yaml
splits:
  sites: # as the dataset has it
  random frames: {by: frame, ratio: [8, 1, 1], models: [YOLO-UOD]}
seeds: [0]
by: '^(\d+)_' # the site
checkpoint: last # val scores are too near zero to choose an epoch by
options:
  cfg: cfg/recipes/adamw.yaml # for the stock model too, which learns faster with it than with its own defaults
  epochs: 15
  imgsz: 288
  fraction: [1084, 100] # images of train, and of val while training, at equal steps; scoring takes all of val and test
  patience: 0
  warmup_epochs: 1
  close_mosaic: 2
  cache: ram
models:
  - {label: YOLOv4-tiny, model: yolov4-tiny.yaml}
  - {label: YOLO-UOD, model: yolo-uod.yaml}
  - {label: YOLO-UOD + Wiener, model: yolo-uod.yaml, options: {restore: wiener}}
  - {label: YOLO26n, model: yolo26n.yaml, options: {box: 7.5, cls: 0.5}} # its loss keeps its own gains
