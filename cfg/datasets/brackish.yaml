# The Brackish dataset: Pedersen et al. 2019, Aalborg University. CC BY-SA 4.0. The YOLO-UOD paper's benchmark.
# Download it from https://www.kaggle.com/datasets/aalborguniversity/brackish-dataset, then extract its frames:
#   uod data import DOWNLOAD --out DATASETS/brackish
# DATASETS is `datasets_dir` in `yolo settings`.
# The published splits share all 89 clips, so they flatter any model. `uod data split` makes splits that do not.
path: brackish
train: images/train
val: images/val
test: images/test
names: [fish, small_fish, crab, shrimp, jellyfish, starfish]
