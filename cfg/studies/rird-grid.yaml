# The grid search of the RIRD-YOLOv3 paper, over the four settings that it names. The values are ours.
#   uod study rird-grid.yaml --out grid --data YOUR.yaml
title: RIRD-YOLOv3, grid search
options:
  optimizer: SGD
  weight_decay: 0.0005
  nbs: 32 # no more than the smallest batch, so that every batch is a step
grid:
  epochs: [50, 100]
  momentum: [0.8, 0.9]
  lr0: [0.001, 0.01]
  batch: [32, 64]
models:
  - {label: RIRD-YOLOv3, model: rird-yolov3.yaml}
