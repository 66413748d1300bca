import json

import av
import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

from uod_plugin.common.errors import UodError
from uod_plugin.restore import Restoration
from uod_plugin.restore.batch import restore_files
from uod_plugin.video import VideoWriter


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(path.suffix.lower(), image)[1].tofile(path)
    return path


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def film(path, images, times):
    with VideoWriter(path, 25) as writer:
        for image, time_s in zip(images, times):
            writer.write(image, time_s)
    return path


def test_an_image_is_restored_with_a_sheet_and_scores(uod, scene, tmp_path):
    source, out = save(tmp_path / "[bold]é.png", scene()), tmp_path / "out"
    done = uod("restore", source, "--out", out, "--restore", "k=4,gamma=0.9", "--imgsz", 128)
    assert np.array_equal(cv2.imread(str(out / source.name)), Restoration(k=4, gamma=0.9, size=128)(scene()))
    assert cv2.imread(str(out / "before-after.png")).shape[1] > 900
    [file] = json.loads((out / "restoration.json").read_text())["files"]
    assert all(file["after"][score] > file["before"][score] for score in ("q", "uiqm", "uciqe"))
    assert f"{file['after']['uiqm']:.3f}" in done.stdout


def test_bad_files_are_named_the_rest_is_done_and_originals_are_untouched(uod, scene, tmp_path):
    source, out = tmp_path / "dive", tmp_path / "out"
    for name in ("day/0001.JPG", "night/0001.jpg", "before-after.png"):
        save(source / name, scene())
    (source / "cut.jpg").write_bytes((source / "day/0001.JPG").read_bytes()[:1500])
    (source / "empty.png").touch()
    (source / "a-empty.mp4").touch()
    film(source / "clip.ts", [scene()] * 3, [0, 0.04, 0.08]).rename(source / "clip.MTS")
    film(source / "clip.mp4", [scene()], [0])
    originals = contents(source)
    done = uod("restore", source, "--out", out, ok=False)
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert [line.split(": ")[1] for line in errors] == [
        str(source / n) for n in ("a-empty.mp4", "cut.jpg", "empty.png")
    ]
    written = {"day/0001.JPG", "night/0001.jpg", "before-after-2.png", "clip.mp4", "clip-2.mp4"}
    assert set(contents(out)) == written | {"before-after.png", "restoration.json"}
    assert contents(source) == originals


def test_a_video_keeps_its_times_and_is_searched_on_its_first_usable_frame(uod, scene, tmp_path):
    times = [0, 0.04, 0.5, 0.6, 3]
    source = film(tmp_path / "a.mkv", [np.zeros_like(scene())] * 2 + [scene()] * 3, times)
    uod("restore", source, "--out", tmp_path / "out", "--restore", "auto", "--optimiser", "fish-school", "--imgsz", 64)
    with av.open(str(tmp_path / "out/a.mp4")) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-3)
    assert frames[-1].to_ndarray(format="bgr24")[..., 1].std() > 2 * scene()[..., 1].std()
    record = json.loads((tmp_path / "out/restoration.json").read_text())
    assert record["notes"] == []
    assert record["restore"] != Restoration(size=64).to_dict()


def test_a_damaged_video_is_restored_as_far_as_it_goes_and_reported(uod, scene, tmp_path):
    source = film(tmp_path / "a.mkv", [scene(seed=seed) for seed in range(30)], np.arange(30) / 25)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    assert "a.mkv: cut short" in uod("restore", source, "--out", tmp_path / "out", ok=False).stderr
    assert (tmp_path / "out/a.mp4").stat().st_size > 1000


def test_a_dataset_keeps_its_labels_where_ultralytics_finds_them(uod, scene, tmp_path):
    from ultralytics.data.utils import img2label_paths

    root, out = tmp_path / "reef", tmp_path / "out"
    rows = {
        "train/images/a.jpg": "0 .5 .5 .2 .2",
        "more/images/a.png": "1 .4 .4 .1 .1",
        "valid/images/a.jpg": "1 .5 .5 1 1",
    }
    for name, row in rows.items():
        label = save(root / name, scene()).parents[1] / "labels/a.TXT"
        label.parent.mkdir()
        label.write_text(row)
    save(root / "train/images/background.jpg", scene())
    (root / "data.yaml").write_text("train: [train/images, more/images]\nval: ../valid/images\nnames: [no, 010]")
    uod("restore", root / "data.yaml", "--out", out, "--restore", "clahe")

    data = yaml.safe_load((out / "data.yaml").read_text())
    assert data["names"] == {0: "no", 1: "010"}
    files = {
        file["source"]: out / file["result"] for file in json.loads((out / "restoration.json").read_text())["files"]
    }
    assert len(files) == 4
    for name, row in rows.items():
        image = files[str(root / name)]
        assert out / data["val" if "valid" in name else "train"] in image.parents
        assert (out / img2label_paths([str(image)])[0]).read_text() == row


def test_unusual_images_give_sane_pictures(scene, tmp_path):
    source, out, picture = tmp_path / "in", tmp_path / "out", scene()
    save(source / "8.png", picture)
    save(source / "16.png", picture.astype(np.uint16) * 257)
    save(source / "12.tif", np.rint(picture / 255 * 4095).astype(np.uint16))
    save(source / "grey.png", picture[..., 1].astype(np.uint16) * 257)
    save(source / "alpha.png", np.dstack([picture, picture[..., 0]]))
    save(source / "dot.png", np.zeros((1, 1, 3), np.uint8))
    save(source / "float.tif", picture[..., 0].astype(np.float32))
    report = restore_files(source, out)

    def result(name):
        return cv2.imread(str(out / name), cv2.IMREAD_UNCHANGED)

    assert np.array_equal(result("16.png"), result("8.png"))
    assert np.array_equal(result("12.tif"), result("8.png"))
    assert np.array_equal(result("alpha.png"), np.dstack([result("8.png"), picture[..., 0]]))
    assert np.ptp(result("grey.png"), axis=2).max() == 0 < result("grey.png").std()
    assert result("dot.png").tolist() == [[[0, 0, 0]]]
    assert ["12.tif: holds 12-bit" in note for note in report.notes] == [True]
    assert ["float.tif" in problem for problem in report.problems] == [True]


def test_a_palette_image_keeps_its_transparent_colour(scene, tmp_path):
    palette = Image.fromarray(scene(40, 60)).quantize(8)
    palette.save(tmp_path / "a.png", transparency=3)
    restore_files(tmp_path / "a.png", tmp_path / "out")
    with Image.open(tmp_path / "out/a.png") as result:
        assert np.array_equal(np.asarray(result.getchannel("A")) == 0, np.asarray(palette) == 3)


def test_a_photo_comes_out_upright_with_its_exif(scene, tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x0132] = 6, "2024:05:06 07:08:09"
    Image.fromarray(scene(40, 60)).save(tmp_path / "a.jpg", exif=exif)
    restore_files(tmp_path / "a.jpg", tmp_path / "out")
    with Image.open(tmp_path / "out/a.jpg") as result:
        assert (result.size, result.getexif().get(0x0112), result.getexif()[0x0132]) == ((40, 60), None, exif[0x0132])


@pytest.mark.parametrize(
    "source, out, options, message",
    [
        ("in", "in", {}, "lies inside"),
        ("in", "in/restored", {}, "lies inside"),
        ("in/a.png", "in", {}, "already exists"),
        ("nowhere", "out", {}, "nowhere: does not exist"),
        ("in/bad.jpg", "out", {}, "bad.jpg: cannot be read"),
        ("in", "out", {"restore": "off"}, "nothing to do"),
        ("in", "out", {"size": 0}, "imgsz must be"),
        ("in", "out", {"optimiser": "bees"}, "unknown optimiser 'bees'"),
    ],
)
def test_a_refusal_writes_nothing(scene, tmp_path, source, out, options, message):
    save(tmp_path / "in/a.png", scene())
    (tmp_path / "in/bad.jpg").write_text("words")
    before = contents(tmp_path)
    with pytest.raises(UodError, match=message):
        restore_files(tmp_path / source, tmp_path / out, **options)
    assert contents(tmp_path) == before
    assert [entry.name for entry in tmp_path.iterdir()] == ["in"]


def test_a_bad_parameter_is_one_line(uod, tmp_path):
    done = uod("restore", tmp_path, "--out", tmp_path.with_name("unused"), "--restore", "k=99", ok=False)
    assert done.output == "error: restore: k must be from 0 to 8, not 99\n"


def test_a_repeated_split_is_restored_once_and_keypoints_stay_declared(scene, tmp_path):
    (tmp_path / "in/images").mkdir(parents=True)
    Image.fromarray(scene(40, 60)).save(tmp_path / "in/images/a.png")
    (tmp_path / "in/data.yaml").write_text("train: images\nval: images\nnames: [fish]\nkpt_shape: [2, 3]\n")
    restore_files(tmp_path / "in/data.yaml", tmp_path / "out")
    written = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert written == {"train": "images/train", "val": "images/train", "names": {0: "fish"}, "kpt_shape": [2, 3]}
    assert len(list(tmp_path.glob("out/images/*/*"))) == 1
