import av
import cv2
import numpy as np
import pytest
import torch

SETTINGS = {"conf": 0.35, "iou": 0.5, "suppress_parts": True, "calibration": [2.5, 0.3], "min_imgsz": 320}


def school(size, columns, rows, frames):
    """Images of fish in loose ranks that cross a mottled seabed, and their YOLO labels."""
    rng, cell = np.random.default_rng(columns), np.divide(size, (columns + 1, rows))
    seabed = cv2.resize(rng.normal(0, 12, (20, 36)), size, interpolation=cv2.INTER_CUBIC)[..., None] + (130, 125, 70)
    seabed = seabed.clip(0, 255).astype(np.uint8)
    places = (np.mgrid[:columns, :rows].reshape(2, -1).T + rng.uniform(0.35, 0.65, (columns * rows, 2))) * cell
    lengths = rng.uniform(0.16, 0.24, len(places)) * cell[0]
    for number in range(frames):
        image, labels = seabed.copy(), []
        for (x, y), half in zip(np.add(places, (0.08 * number * cell[0], 0)), lengths):
            tail = np.array([(x - 0.8 * half, y), (x - 1.4 * half, y - 0.45 * half), (x - 1.4 * half, y + 0.45 * half)])
            cv2.ellipse(image, ((x, y), (2 * half, 0.9 * half), 0), (100, 90, 50), -1, cv2.LINE_AA)
            cv2.fillPoly(image, [tail.astype(int)], (100, 90, 50), cv2.LINE_AA)
            labels.append((0, *np.divide((x - 0.2 * half, y), size), *np.divide((2.4 * half, 0.9 * half), size)))
        yield image, labels


@pytest.fixture(scope="session")
def write_clip():
    def write(root, name, frames):
        """The frames as a lossless video at 25 a second, and as numbered images with their labels."""
        for folder in ("images", "labels", "videos"):
            (root / folder).mkdir(exist_ok=True)
        with av.open(str(root / "videos" / f"{name}.avi"), "w") as container:
            stream = container.add_stream("huffyuv", rate=25)
            for number, (image, labels) in enumerate(frames):
                if not number:
                    stream.height, stream.width, stream.pix_fmt = *image.shape[:2], "rgb24"
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
                cv2.imwrite(str(root / "images" / f"{name}_{number}.bmp"), image)
                np.savetxt(root / "labels" / f"{name}_{number}.txt", labels, "%.4g")
            container.mux(stream.encode(None))

    return write


@pytest.fixture(scope="session")
def reef(write_clip, tmp_path_factory):
    """`hd` is 1080p with 48 fish, and `small` is 240 by 140 with 4."""
    root = tmp_path_factory.mktemp("reef")
    write_clip(root, "hd", school((1920, 1080), 8, 6, 13))
    write_clip(root, "small", school((240, 140), 2, 2, 13))
    (root / "data.yaml").write_text("train: images\nval: images\nnames: [fish]\n")
    return root


@pytest.fixture(scope="session")
def tuned(released, tmp_path_factory):
    """The first fish weights, as if trained at 640 px, and with settings of their own."""
    checkpoint = torch.load(released / "uod-fish.pt", weights_only=False)
    checkpoint["model"].yaml.update(SETTINGS)
    checkpoint["train_args"]["imgsz"] = 640
    file = tmp_path_factory.mktemp("tuned") / "tuned.pt"
    torch.save(checkpoint, file)
    return file
