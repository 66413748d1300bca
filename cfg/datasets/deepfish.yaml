# DeepFish: Saleh et al. 2020, https://alzayats.github.io/DeepFish. Fixed cameras in tropical Australia.
# The boxes are those of the Roboflow Universe export `deepfish-fmyzf`, version 2. CC BY 4.0.
# Download that export in YOLO format, and split it by site, the number that starts each file name:
#   uod data import DOWNLOAD --out deepfish-all
#   uod data split deepfish-all/data.yaml --by '^(\d+)_' --out DATASETS/deepfish
# That draws its own sites. The manual's figures have 7393, 7398 and 9894 as val, and 7434, 7585, 9862 and 9898 as test.
# DATASETS is `datasets_dir` in `yolo settings`.
path: deepfish
train: images/train
val: images/val
test: images/test
names: [fish]
