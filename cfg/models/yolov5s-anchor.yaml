# YOLOv5s, release 6.0, with its anchor head.
nc: 6 # replaced by the dataset's count
anchors: 3 # a level, fitted to the labels
recipe: cfg/recipes/underwater.yaml # training defaults
depth_multiple: 0.33
width_multiple: 0.5

backbone:
  # [from, repeats, module, args]
  - [-1, 1, Conv, [64, 6, 2, 2]] # 0
  - [-1, 1, Conv, [128, 3, 2]] # 1
  - [-1, 3, C3, [128]] # 2
  - [-1, 1, Conv, [256, 3, 2]] # 3
  - [-1, 6, C3, [256]] # 4 F3
  - [-1, 1, Conv, [512, 3, 2]] # 5
  - [-1, 9, C3, [512]] # 6 F4
  - [-1, 1, Conv, [1024, 3, 2]] # 7
  - [-1, 3, C3, [1024]] # 8
  - [-1, 1, SPPF, [1024, 5]] # 9 F5

head:
  - [-1, 1, Conv, [512, 1]] # 10
  - [-1, 1, nn.Upsample, [None, 2, nearest]] # 11
  - [[-1, 6], 1, Concat, [1]] # 12
  - [-1, 3, C3, [512, False]] # 13
  - [-1, 1, Conv, [256, 1]] # 14
  - [-1, 1, nn.Upsample, [None, 2, nearest]] # 15
  - [[-1, 4], 1, Concat, [1]] # 16
  - [-1, 3, C3, [256, False]] # 17 P3
  - [-1, 1, Conv, [256, 3, 2]] # 18
  - [[-1, 14], 1, Concat, [1]] # 19
  - [-1, 3, C3, [512, False]] # 20 P4
  - [-1, 1, Conv, [512, 3, 2]] # 21
  - [[-1, 10], 1, Concat, [1]] # 22
  - [-1, 3, C3, [1024, False]] # 23 P5
  - [[17, 20, 23], 1, AnchorDetect, [nc, anchors, bare]] # 24
