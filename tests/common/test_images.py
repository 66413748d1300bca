import cv2
import numpy as np
import pytest
from PIL import Image

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image

NOISE = np.random.default_rng(0).integers(0, 255, (20, 30, 4), np.uint8)


@pytest.mark.parametrize("name", ["turned.jpg", "grey.png", "alpha.png", "deep.png", "bands.tif", "deep.tif"])
def test_an_image_is_read_as_ultralytics_reads_it(tmp_path, name):
    from ultralytics.utils.patches import imread

    file = tmp_path / name
    if name == "turned.jpg":
        exif = Image.Exif()
        exif[0x0112] = 6
        Image.fromarray(NOISE[..., :3]).save(file, exif=exif)
    else:
        kinds = {"grey": NOISE[..., 0], "deep": NOISE[..., :3].astype(np.uint16) * 255}
        cv2.imwrite(str(file), kinds.get(file.stem, NOISE))
    assert np.array_equal(read_image(file), imread(file))


def test_a_file_that_is_cut_empty_or_huge_is_named_with_its_cause(tmp_path):
    whole = cv2.imencode(".jpg", NOISE[..., :3])[1].tobytes()
    (tmp_path / "cut.jpg").write_bytes(whole[:-100])
    (tmp_path / "empty.jpg").touch()
    size = whole.index(b"\xff\xc0") + 5
    (tmp_path / "huge.jpg").write_bytes(whole[:size] + (20_000).to_bytes(2, "big") * 2 + whole[size + 4 :])
    for name, cause in {"cut": "cut short", "empty": "empty", "huge": "160 megapixels", "absent": "No such"}.items():
        with pytest.raises(UodError, match=f"{name}.jpg: .*{cause}"):
            read_image(tmp_path / f"{name}.jpg")
