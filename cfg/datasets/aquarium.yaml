# Aquarium Combined (v2, raw-1024): 638 photos, taken and labelled by Roboflow. CC BY 4.0.
# Download it in YOLO format from https://public.roboflow.com/object-detection/aquarium
# and unpack it as DATASETS/aquarium, where DATASETS is `datasets_dir` in `yolo settings`.
path: aquarium
train: train/images
val: valid/images
test: test/images
names: [fish, jellyfish, penguin, puffin, shark, starfish, stingray]
