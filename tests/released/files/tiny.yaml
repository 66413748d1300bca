nc: 1
motion: true
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [48, 3, 2]]
  - [-1, 1, Conv, [48, 3, 1]]
head:
  - [[3], 1, LightDetect, [nc]]
