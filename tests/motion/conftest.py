import av
import cv2
import numpy as np
import pytest

WIDTH, HEIGHT = 320, 180


def drawn_clip(frames, seed):
    """Pictures of a fish that crosses a mottled seabed, and its box in each as a YOLO label's four numbers."""
    rng = np.random.default_rng(seed)
    mottle = cv2.resize(rng.normal(0, 14, (20, 36, 1)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    seabed = mottle[..., None] + (130, 125, 70)
    for number in range(frames):
        picture = (seabed + rng.normal(0, 1, seabed.shape)).clip(0, 255).astype(np.uint8)
        x, y, colour = 50 + 6 * number, 60 + 30 * seed % 70, (100, 90, 50)
        cv2.ellipse(picture, (x, y), (18, 8), 0, 0, 360, colour, -1, cv2.LINE_AA)
        cv2.fillPoly(picture, [np.array([(x - 14, y), (x - 26, y - 8), (x - 26, y + 8)])], colour, cv2.LINE_AA)
        yield picture, ((x - 4) / WIDTH, y / HEIGHT, 45 / WIDTH, 17 / HEIGHT)


@pytest.fixture(scope="session")
def dives(tmp_path_factory):
    """Two clips, each as a lossless video and as numbered, labelled images."""
    root = tmp_path_factory.mktemp("dives")
    for folder in ("images", "labels", "videos"):
        (root / folder).mkdir()
    for name, frames, seed in (("bay", 30, 1), ("reef", 14, 2)):
        with av.open(str(root / "videos" / f"{name}.mov"), "w") as container:
            stream = container.add_stream("png", rate=25)
            stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "rgb24"
            for number, (picture, box) in enumerate(drawn_clip(frames, seed)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="bgr24")))
                cv2.imwrite(str(root / "images" / f"{name}_{number}.png"), picture)
                (root / "labels" / f"{name}_{number}.txt").write_text("0 {} {} {} {}\n".format(*box))
            container.mux(stream.encode(None))
    (root / "data.yaml").write_text("train: images\nval: images\nnames: [fish]\n")
    return root
