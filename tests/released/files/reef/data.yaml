train: images/train
val: images/val
names: [fish]
