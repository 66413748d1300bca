# The recipe of the YOLO-UOD paper, section 4.1:
#   yolo train model=yolo-uod.yaml data=brackish.yaml cfg=cfg/recipes/paper.yaml
# The paper starts from an ImageNet backbone; ours is the packaged one, unless you give pretrained=.
# It gives no loss gains, so `box` and `cls` stay those of the model's recipe.
imgsz: 416
epochs: 100
patience: 0
batch: 64
nbs: 64
optimizer: SGD # Ultralytics' SGD uses Nesterov momentum; the paper does not say
lr0: 0.002
momentum: 0.9
weight_decay: 0.0005 # not in the paper: Darknet's value
warmup_epochs: 5
warmup_momentum: 0.9
warmup_bias_lr: 0.0
lr_steps: [30, 60, 90]
lr_gamma: 0.2

# The paper names contrast stretching and colour-gamut changes, without strengths, and no other augmentation.
contrast_stretch: 0.5
hsv_h: 0.015
hsv_s: 0.7
hsv_v: 0.4
mosaic: 0.0
close_mosaic: 0
translate: 0.0
scale: 0.0
fliplr: 0.0
