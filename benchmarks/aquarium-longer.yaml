# Has the ablation converged? One of its runs, and the same for twice the epochs.
title: Aquarium, twice the epochs
data: aquarium.yaml
checkpoint: last
options: {cfg: cfg/recipes/underwater.yaml, imgsz: 320, val: false, cache: ram}
models: [yolo-uod.yaml]
grid: {epochs: [60, 120]}
