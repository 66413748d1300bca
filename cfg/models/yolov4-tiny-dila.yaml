# Ablation: YOLOv4-tiny with SymDilaConv alone.
nc: 6 # replaced by the dataset's count
anchors: 3 # a level, fitted to the labels; or fix them: [[w, h, w, h, w, h], [w, h, w, h, w, h]]
activation: nn.LeakyReLU(0.1)
recipe: cfg/recipes/underwater.yaml # training defaults

backbone:
  # [from, repeats, module, args]
  - [-1, 1, Conv, [32, 3, 2]] # 0
  - [-1, 1, Conv, [64, 3, 2]] # 1
  - [-1, 1, CSPTiny, [128]] # 2
  - [-1, 1, nn.MaxPool2d, [2, 2]] # 3
  - [-1, 1, CSPTiny, [256]] # 4
  - [-1, 1, nn.MaxPool2d, [2, 2]] # 5
  - [-1, 1, CSPTiny, [512]] # 6
  - [-1, 1, nn.MaxPool2d, [2, 2]] # 7
  - [-1, 1, SymDilaConv, [512, 0.375]] # 8 F5; the bottleneck is set to match the size in the paper

head:
  - [6, 1, CSPRoute, []] # 9 F4
  - [8, 1, Conv, [256, 1]] # 10 P5
  - [-1, 1, Conv, [128, 1]] # 11
  - [-1, 1, nn.Upsample, [None, 2, nearest]] # 12
  - [[-1, 9], 1, Concat, [1]] # 13 P4
  - [[13, 10], 1, AnchorDetect, [nc, anchors, [256, 512]]] # 14
