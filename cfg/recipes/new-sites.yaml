# The training defaults of YOLO-UOD2. Any argument that you give overrides them.
imgsz: 448
optimizer: AdamW
lr0: 0.002
cos_lr: true
momentum: 0.9
nbs: 16
weight_decay: 0.05
warmup_epochs: 0.5
warmup_bias_lr: 0.0
box: 1.0
cls: 1.5
crop: 0.5
water: 0.8
copy_paste: 0.7
scale: 0.7
degrees: 10.0
close_mosaic: 0
