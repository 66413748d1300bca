# YOLO-UOD2 with a second backbone: an ImageNet-22k ConvNeXt (Liu et al. 2022) that sees the frame at half size.
nc: 80
activation: nn.ReLU()
recipe: cfg/recipes/new-sites.yaml

backbone:
  # [from, repeats, module, arguments]
  - [-1, 1, TwoViews, [[mobilenetv4_conv_small.e2400_r224_in1k, [1, 2, 3, 4], blocks.4], [convnext_tiny.fb_in22k, [0, 1, 2]]]]
  - [0, 1, Level, [0]] # 1: stride 4
  - [0, 1, Level, [1]]
  - [0, 1, Level, [2]]
  - [0, 1, Level, [3]] # 4: stride 32

head:
  - [[1, 2, 3, 4], 1, LightFPN, [[32, 64, 96, 96]]]
  - [5, 1, Level, [0]] # 6: small objects
  - [5, 1, Level, [1]]
  - [5, 1, Level, [2]]
  - [5, 1, Level, [3]]
  - [[6, 7, 8, 9], 1, LightDetect, [nc]]
