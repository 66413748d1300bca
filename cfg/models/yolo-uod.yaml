# YOLO-UOD: YOLOv4-tiny with SymDilaConv, FPNAttention and label smoothing.
nc: 6 # replaced by the dataset's count
anchors: 3 # a level, fitted to the labels; or fix them: [[w, h, w, h, w, h], [w, h, w, h, w, h]]
activation: nn.LeakyReLU(0.1)
recipe: cfg/recipes/underwater.yaml # training defaults
label_smoothing: 0.05 # the paper gives no value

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
  - [4, 1, CSPRoute, []] # 10 F3
  - [[10, 9, 8], 1, FPNAttention, [256]] # 11 [P4, P5]
  - [11, 1, Level, [0]] # 12 P4
  - [11, 1, Level, [1]] # 13 P5
  - [[12, 13], 1, AnchorDetect, [nc, anchors, [256, 512]]] # 14
