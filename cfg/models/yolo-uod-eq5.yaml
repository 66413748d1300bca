# YOLO-UOD with P4 as the paper's equation 5 has it: F4 gets a 3×3, and attention follows its join with P5.
nc: 6 # replaced by the dataset's count
anchors: 3
activation: nn.LeakyReLU(0.1)
recipe: cfg/recipes/underwater.yaml # training defaults
label_smoothing: 0.05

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
  - [-1, 1, SymDilaConv, [512, 0.375]] # 8 F5

head:
  - [-1, 1, FullCBAM, []] # 9
  - [-1, 1, Conv, [256, 3]] # 10 P5
  - [-1, 1, Conv, [128, 1]] # 11 it commutes with the upsampling
  - [-1, 1, nn.Upsample, [None, 2, nearest]] # 12
  - [6, 1, CSPRoute, []] # 13 F4
  - [-1, 1, Conv, [256, 3]] # 14
  - [[14, 12], 1, Concat, [1]] # 15
  - [-1, 1, FullCBAM, []] # 16
  - [4, 1, CSPRoute, []] # 17 F3
  - [-1, 1, Conv, [128, 3, 2]] # 18
  - [-1, 1, FullCBAM, []] # 19
  - [-1, 1, Conv, [128, 1]] # 20
  - [[16, 20], 1, Concat, [1]] # 21 P4
  - [[21, 10], 1, AnchorDetect, [nc, anchors, [256, 512]]] # 22
