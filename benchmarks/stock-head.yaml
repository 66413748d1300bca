# A peer that also starts from ImageNet: YOLO-UOD2's backbone under Ultralytics' own blocks, head, loss and mosaics.
nc: 80
recipe: cfg/recipes/underwater.yaml

backbone:
  - [-1, 1, TimmBackbone, [mobilenetv4_conv_small.e2400_r224_in1k, [2, 3, 4], blocks.4]]
  - [0, 1, Level, [0]] # 1: stride 8
  - [0, 1, Level, [1]]
  - [0, 1, Level, [2]]

head:
  - [3, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, C2f, [128]] # 6
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 1], 1, Concat, [1]]
  - [-1, 1, C2f, [64]] # 9
  - [[9, 6, 3], 1, Detect, [nc]]
