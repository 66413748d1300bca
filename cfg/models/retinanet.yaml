# RetinaNet (Lin et al. 2017) on a ResNet-50, which a new run starts from its ImageNet weights.
nc: 6 # replaced by the dataset's count
recipe: # training defaults
  imgsz: 416
  optimizer: AdamW
  lr0: 0.0002 # a tenth of the others': the backbone is trained already, and the towers have no normalisation
  momentum: 0.9
  nbs: 16
  weight_decay: 0.05
  warmup_bias_lr: 0.0
  box: 1.0
  cls: 1.0

backbone:
  # [from, repeats, module, args]
  - [-1, 1, TimmBackbone, [resnet50.a1_in1k, [2, 3, 4]]] # 0 [C3, C4, C5]

head:
  - [0, 1, Level, [0]] # 1 C3
  - [0, 1, Level, [1]] # 2 C4
  - [0, 1, Level, [2]] # 3 C5
  - [[1, 2, 3], 1, RetinaFPN, [256]] # 4 [P3, P4, P5, P6, P7]
  - [4, 1, RetinaDetect, [nc, 32]] # 5; the smallest anchor is 32 px
