"""The images of boxes in the README and the model card, and sheets in which to look for boxes on gear.

python benchmarks/fish_figures.py ../shared/data --out runs/figures
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from fish_footage import counted, ozfish_counts

from uod_plugin.common.images import read_image
from uod_plugin.data.yolo_labels import LabelFinder, read_boxes
from uod_plugin.evaluate.matching import match_all
from uod_plugin.infer import Detector
from uod_plugin.models.loading import load_backend

SIZE = (640, 360)
HIT, UNMATCHED, MISSED = (80, 255, 80), (0, 215, 255), (60, 60, 255)


def drawn(file: Path, detector: Detector, labels=None) -> np.ndarray:
    image = read_image(file)
    found = counted(detector.detect(image))
    rows = found.rows / np.array([*image.shape[1::-1] * 2, 1, 1])
    boxes = [(row, UNMATCHED) for row in rows]
    if labels is not None:
        [matches] = match_all([labels], [rows])
        boxes = [(row, HIT if hit else UNMATCHED) for row, hit in zip(matches.boxes, matches.hits[:, 0])]
        boxes += [(label, MISSED) for label in labels[matches.label_scores == 0]]
    image = cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA)
    for box, colour in boxes:
        x1, y1, x2, y2 = (box[:4] * (SIZE * 2)).round().astype(int).tolist()
        cv2.rectangle(image, (x1, y1), (x2, y2), colour, 1)
    return image


def save(images: list, columns: int, file: Path) -> None:
    rows = [np.hstack(images[start : start + columns]) for start in range(0, len(images), columns)]
    cv2.imwrite(str(file), np.vstack(rows), [cv2.IMWRITE_JPEG_QUALITY, 88])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="uod-fish-large.pt")
    parser.add_argument("--readme", type=int, nargs=2, default=(32, 14), help="which of the 50 frames to show")
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    detector = Detector(load_backend(args.model))
    baited = [drawn(file, detector) for file in list(ozfish_counts(args.data, choose=False))[:50]]
    for sheet in range(5):
        save(baited[10 * sheet : 10 * sheet + 10], 2, args.out / f"gear-{sheet}.jpg")
    save([baited[number] for number in args.readme], 2, args.out / "detections.jpg")
    reef, find = [], LabelFinder()
    for file in sorted((args.data / "obsea/images/val").glob("*.jpg"))[26::54]:
        labels = np.array([(*xyxy, 0) for _, xyxy in read_boxes(find(file), 13)]).reshape(-1, 5)
        reef.append(drawn(file, detector, labels))
    save([*reef, *baited[12::25]], 2, args.out / "hits-and-misses.jpg")


if __name__ == "__main__":
    main()
