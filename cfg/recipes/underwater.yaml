# The training defaults of the papers' models, tuned on Aquarium's val photos. Any argument that you give overrides them.
imgsz: 416
optimizer: Muon
lr0: 0.002
momentum: 0.9
nbs: 16 # step after every 16 images: underwater datasets are small
weight_decay: 0.05
warmup_epochs: 1
warmup_bias_lr: 0.0
box: 7.5
cls: 0.5
