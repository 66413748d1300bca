# The teacher of uod-fish.pt: YOLO-UOD2's neck and head, wider, on a ConvNeXt (Liu et al. 2022).
nc: 1
activation: nn.ReLU()
recipe: cfg/recipes/new-sites.yaml

backbone:
  - [-1, 1, TimmBackbone, [convnext_tiny.fb_in22k, [0, 1, 2, 3]]]
  - [0, 1, Level, [0]]
  - [0, 1, Level, [1]]
  - [0, 1, Level, [2]]
  - [0, 1, Level, [3]]

head:
  - [[1, 2, 3, 4], 1, LightFPN, [[64, 96, 160, 192]]]
  - [5, 1, Level, [0]]
  - [5, 1, Level, [1]]
  - [5, 1, Level, [2]]
  - [5, 1, Level, [3]]
  - [[6, 7, 8, 9], 1, LightDetect, [nc]]
