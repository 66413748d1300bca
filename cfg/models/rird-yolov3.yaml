# RIRD-YOLOv3: yolov3-anchor.yaml on restored images.
nc: 6 # replaced by the dataset's count
anchors: 3 # a level, fitted to the labels
recipe: cfg/recipes/underwater.yaml # training defaults
restore: auto # a Wiener filter, whose parameters a fish-school search finds on the training images
activation: nn.LeakyReLU(0.1)

backbone: # Darknet-53
  # [from, repeats, module, args]; a Bottleneck takes [width, shortcut, groups, kernels]
  - [-1, 1, Conv, [32, 3]] # 0
  - [-1, 1, Conv, [64, 3, 2]] # 1
  - [-1, 1, Bottleneck, [64, True, 1, [1, 3]]] # 2
  - [-1, 1, Conv, [128, 3, 2]] # 3
  - [-1, 2, Bottleneck, [128, True, 1, [1, 3]]] # 4
  - [-1, 1, Conv, [256, 3, 2]] # 5
  - [-1, 8, Bottleneck, [256, True, 1, [1, 3]]] # 6 F3
  - [-1, 1, Conv, [512, 3, 2]] # 7
  - [-1, 8, Bottleneck, [512, True, 1, [1, 3]]] # 8 F4
  - [-1, 1, Conv, [1024, 3, 2]] # 9
  - [-1, 4, Bottleneck, [1024, True, 1, [1, 3]]] # 10 F5

head:
  - [-1, 2, Bottleneck, [1024, False, 1, [1, 3]]] # 11
  - [-1, 1, Conv, [512, 1]] # 12
  - [-1, 1, Conv, [1024, 3]] # 13 P5
  - [12, 1, Conv, [256, 1]] # 14
  - [-1, 1, nn.Upsample, [None, 2, nearest]] # 15
  - [[-1, 8], 1, Concat, [1]] # 16
  - [-1, 1, Bottleneck, [512, False, 1, [1, 3]]] # 17
  - [-1, 1, Bottleneck, [512, False, 1, [1, 3]]] # 18
  - [-1, 1, Conv, [256, 1]] # 19
  - [-1, 1, Conv, [512, 3]] # 20 P4
  - [19, 1, Conv, [128, 1]] # 21
  - [-1, 1, nn.Upsample, [None, 2, nearest]] # 22
  - [[-1, 6], 1, Concat, [1]] # 23
  - [-1, 1, Bottleneck, [256, False, 1, [1, 3]]] # 24
  - [-1, 2, Bottleneck, [256, False, 1, [1, 3]]] # 25 P3
  - [[25, 20, 13], 1, AnchorDetect, [nc, anchors, bare]] # 26
