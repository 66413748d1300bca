"""Windows, macOS and Python 3.14 start a loader's workers afresh, and hand them their dataset as a pickle."""

import cv2
import numpy as np
import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset

from uod_plugin.data.demo import draw_scene


def test_each_of_our_datasets_loads_in_a_spawned_worker(train, slim, data, tmp_path):
    scene, boxes = draw_scene(np.random.default_rng(0), 64)
    for split in ("train", "val"):  # a fixed camera's clips, which give backgrounds
        for frame in range(20):
            name = f"{split}/{split}-dive_f{frame:04d}"
            cv2.imwrite(str(data.parent / f"images/{name}.png"), cv2.circle(scene.copy(), (5 * frame, 9), 3, 0, -1))
            np.savetxt(data.parent / f"labels/{name}.txt", boxes, fmt="%d %.4f %.4f %.4f %.4f")
    runs = [train(slim, restore="wiener", contrast_stretch=0.5), train("uod-fish.pt", motion=True)]
    trained = [Subset(run.trainer.train_loader.dataset, [0]) for run in runs]
    scored = [Subset(run.trainer.test_loader.dataset, [0, 5, 15]) for run in runs]

    datasets = ConcatDataset(trained + scored)
    spawned = list(DataLoader(datasets, batch_size=None, num_workers=1, multiprocessing_context="spawn"))
    assert [len(sample["img"]) for sample in spawned] == [3, 7, 3, 3, 3, 7, 7, 7]
    for sample, own in zip(spawned[2:], ConcatDataset(scored)):
        assert torch.equal(sample["img"], own["img"])
