"""What each ingredient of YOLO-UOD2 adds at new sites: short runs, each with one thing changed.

    python benchmarks/ingredients.py ../shared/data/deepfish --out runs/ingredients

It trains on seven of DeepFish's train sites, and scores the other two and the three val sites, on every fourth frame.
Test is not touched. It goes on where it stopped; `--rows` shares the work between processes.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import yaml
from ultralytics import YOLO
from ultralytics.models.yolo.detect import DetectionTrainer

from uod_plugin.deploy.exporting import export_into, load_network
from uod_plugin.evaluate.average_precision import average_precision
from uod_plugin.evaluate.matching import match_all
from uod_plugin.infer import Backend, Detector, open_backend
from uod_plugin.integration.lookup import CFG
from uod_plugin.motion.background import LOOK_AHEAD, stacked
from uod_plugin.motion.stills import Stills

HELD_OUT, SHAPE = ("7463", "9870"), (256, 448)
MODES = {"recording": LOOK_AHEAD, "live": 0, "photos": None}
LEVELS = [[5, 1, "Level", [level]] for level in range(4)]
ROWS = {
    "all": {},
    "all, another seed": {"seed": 1},
    "no pasting": {"copy_paste": 0},
    "no colour casts": {"water": 0},
    "no empty clips": {"data": "fish-only"},
    "no ImageNet": {"pretrained": False, "backbone_lr": 1},
    "no stride 4": {
        "head": [[[2, 3, 4], 1, "LightFPN", [[64, 96, 96]]], *LEVELS[:3], [[6, 7, 8], 1, "LightDetect", ["nc"]]]
    },
    "with SymDilaConv and CBAM": {
        "head": [
            [4, 1, "SymDilaConv", [128]],
            *([level, 1, "FullCBAM", []] for level in (2, 3, 5)),
            [[1, 6, 7, 8], 1, "LightFPN", [[32, 64, 96, 96]]],
            *([9, 1, "Level", [level]] for level in range(4)),
            [[10, 11, 12, 13], 1, "LightDetect", ["nc"]],
        ]
    },
    "no motion": {"motion": False},
    "no motion, with Wiener": {"motion": False, "restore": "wiener"},
}
UNAVERAGED = "that seed, without weight averaging"


class Unvalidated(DetectionTrainer):
    def validate(self) -> tuple:
        return {}, 0.0

    def final_eval(self) -> None:
        """The benchmark scores by site itself, and on fewer frames."""


def write_splits(dataset: Path, out: Path) -> list:
    train, val = (sorted((dataset.resolve() / "images" / split).glob("*.jpg")) for split in ("train", "val"))
    val += [image for image in train if image.name.startswith(HELD_OUT)]
    train = [image for image in train if not image.name.startswith(HELD_OUT)]
    for name, images in {"held": train, "fish-only": [image for image in train if len(labels_of(image))]}.items():
        if not (out / f"{name}.yaml").exists():
            splits = {"train": f"{name}.txt", "val": f"{name}-val.txt"}
            for file, listed in zip(splits.values(), (images, val)):
                (out / file).write_text("\n".join(map(str, listed)))
            (out / f"{name}.yaml").write_text(yaml.safe_dump({**splits, "names": ["fish"]}))
    return val


def labels_of(image: Path) -> np.ndarray:
    """Corners from 0 to 1, and class."""
    file = image.parents[2] / "labels" / image.parent.name / f"{image.stem}.txt"
    kind, centre, size = np.split(np.array(file.read_text().split(), float).reshape(-1, 5), [1, 3], 1)
    return np.hstack([centre - size / 2, centre + size / 2, kind])


def score(network: Backend, images: list, look_ahead) -> dict:
    """Each site's AP50."""
    stills, sites = Stills(images, look_ahead or 0), defaultdict(list)
    detector = Detector(network, conf=0.001, max_det=300)

    def boxed(image: Path):
        return network.info.letterbox(cv2.imread(str(image)))

    for image in list(stills.places)[1::4]:
        letterbox = boxed(image)
        if network.info.motion and look_ahead is None:
            letterbox.image = stacked(letterbox.image)
        elif network.info.motion:
            letterbox.image = stills.stacked(image, letterbox.image, lambda file: boxed(file).image)
        boxes = detector.infer((letterbox, 0, 0.0)).rows
        boxes[:, :4] /= np.tile(letterbox.frame[::-1], 2)
        sites[image.name[:4]].append((labels_of(image), boxes))
    return {site: ap50(*zip(*pairs)) for site, pairs in sorted(sites.items())}


def ap50(labels: list, boxes: list) -> float:
    matches = match_all(labels, boxes)
    order = np.argsort(-np.concatenate([match.boxes[:, 4] for match in matches]))
    hits = np.concatenate([match.hits[:, :1] for match in matches])[order]
    return average_precision(hits, np.zeros(len(hits), int), np.array([sum(map(len, labels))]), np.ones((1, 1))).item()


def record(folder: Path, model, val: list) -> None:
    folder.mkdir(exist_ok=True)
    network = open_backend(export_into(folder, model, SHAPE, format="onnx"))
    modes = MODES if network.info.motion else {"photos": None}
    (folder / "scores.json").write_text(json.dumps({mode: score(network, val, MODES[mode]) for mode in modes}))


def run(name: str, out: Path, val: list, epochs: int) -> None:
    options = {"motion": True, "val": False, "plots": False, **ROWS[name]}
    spec = yaml.safe_load((CFG / "models" / "yolo-uod2.yaml").read_text())
    (out / name).mkdir(exist_ok=True)
    (out / name / "model.yaml").write_text(yaml.safe_dump({**spec, "head": options.pop("head", spec["head"])}))
    data = out / f"{options.pop('data', 'held')}.yaml"
    options["epochs"] = round(epochs * lines(out / "held.txt") / lines(data.with_suffix(".txt")))  # as many steps
    yolo = YOLO(out / name / "model.yaml")
    yolo.train(trainer=Unvalidated, data=str(data), save_dir=str(out / name), **options)
    record(out / name, load_network(yolo.trainer.last), val)
    if name == "all, another seed":
        yolo.trainer.model.args, yolo.trainer.model.task = vars(yolo.trainer.args), "detect"
        record(out / UNAVERAGED, yolo.trainer.model, val)


def lines(file: Path) -> int:
    return len(file.read_text().splitlines())


def print_table(out: Path) -> None:
    names = [name for name in (*ROWS, UNAVERAGED) if (out / name / "scores.json").exists()]
    networks = [open_backend(out / name / "model.onnx") for name in names]
    tensors = [np.random.rand(1, network.info.channels, *SHAPE).astype(np.float32) for network in networks]
    times = np.zeros((20, len(names)))
    for turn, index in np.ndindex(times.shape):
        start_s = time.process_time()
        networks[index](tensors[index])
        times[turn, index] = time.process_time() - start_s
    print(f"| | {' | '.join(MODES)} | val sites | held-out sites | network's time |\n" + "|---" * 7 + "|")
    for name, cost in zip(names, np.median(times / times[:, :1], 0)):
        scores = json.loads((out / name / "scores.json").read_text())
        cells = [f"{np.mean(list(scores[mode].values())):.2f}" if mode in scores else "" for mode in MODES]
        first = next(iter(scores.values()))
        cells += [f"{np.mean([first[s] for s in first if (s in HELD_OUT) == held]):.2f}" for held in (False, True)]
        print(f"| {name} | {' | '.join(cells)} | {cost:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS))
    args = parser.parse_args()

    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    val = write_splits(args.dataset, out)
    cv2.setNumThreads(0)
    for name in args.rows:
        if not (out / name / "scores.json").exists():
            run(name, out, val, args.epochs)
    print_table(out)


if __name__ == "__main__":
    main()
