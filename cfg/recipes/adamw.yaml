# The training defaults of the papers' models in version 0.1.0. Use them with cfg=cfg/recipes/adamw.yaml.
imgsz: 416
optimizer: AdamW
lr0: 0.002
momentum: 0.9
nbs: 16 # step after every 16 images: underwater datasets are small
weight_decay: 0.05
warmup_epochs: 3.0
warmup_bias_lr: 0.0
box: 5.0
cls: 1.0
