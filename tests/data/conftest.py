import csv
import hashlib

import cv2
import numpy as np
import pytest
import yaml


class Files:
    """Writes small sources below a folder, and reads datasets back without the code under test."""

    def __init__(self, root):
        self.root = root

    def _path(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def text(self, name, text):
        path = self._path(name)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    @staticmethod
    def scene(seed, step=0, size=(200, 100)):
        """A seabed that depends on `seed`, and a fish that swims with `step`."""
        seabed = np.random.default_rng(seed).integers(40, 200, (12, 12, 3), dtype=np.uint8)
        pixels = cv2.resize(seabed, size, interpolation=cv2.INTER_CUBIC)
        return cv2.circle(pixels, (20 + 3 * step, size[1] // 2), 4, (255, 255, 255), -1)

    def image(self, name, pixels=None, seed=0):
        path = self._path(name)
        return self.text(name, cv2.imencode(path.suffix, self.scene(seed) if pixels is None else pixels)[1].tobytes())

    def voc(self, name, objects, filename="", size=(200, 100)):
        box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
        items = "".join(f"<object><name>{label}</name>{box.format(*xyxy)}</object>" for label, *xyxy in objects)
        head = f"<filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        return self.text(name, f"<annotation>{head}{items}</annotation>")

    def yolo(self, name, images, names=("fish",)):
        """`images` maps a path such as train/a.jpg to its label text, or to that and its pixels."""
        for seed, (image, content) in enumerate(images.items()):
            label, pixels = content if isinstance(content, tuple) else (content, None)
            self.image(f"{name}/images/{image}", pixels, seed)
            self.text(f"{name}/labels/{image.rpartition('.')[0]}.txt", label)
        splits = {image.split("/")[0]: f"images/{image.split('/')[0]}" for image in images}
        return self.text(f"{name}/data.yaml", yaml.safe_dump({**splits, "names": list(names)}))

    @staticmethod
    def names(dataset):
        return list(yaml.safe_load((dataset / "data.yaml").read_text("utf-8"))["names"].values())

    def boxes(self, dataset, size=(200, 100), digits=1):
        """For each split/stem, the class names and corners in pixels."""
        names, found = self.names(dataset), {}
        for image in sorted(dataset.glob("images/*/*")):
            rows = (dataset / "labels" / image.parent.name / f"{image.stem}.txt").read_text().splitlines()
            boxes = found[f"{image.parent.name}/{image.stem}"] = []
            for class_id, x, y, w, h in (map(float, row.split()) for row in rows):
                corners = np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2]) * (*size, *size)
                boxes.append((names[int(class_id)], *corners.round(digits).tolist()))
        return found

    @staticmethod
    def table(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    @staticmethod
    def state(folder):
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and hashlib.sha1(path.read_bytes()).digest())
            for path in folder.rglob("*")
        }


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture(scope="session")
def files_in():
    return Files


@pytest.fixture
def imported(files):
    """Import the folder `source` in this process, and give the report and the boxes."""
    from uod_plugin.data.importing import import_dataset

    def run(source="source", out="out", **options):
        report = import_dataset(files.root / source, files.root / out, **options)
        return report, files.boxes(files.root / out)

    return run


@pytest.fixture(scope="session")
def brackish_index(shared):
    return Files.table(shared / "brackish-index.csv")
