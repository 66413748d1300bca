import json
import shutil

import cv2
import pytest

PYTHONS = ("3.6", "3.8", "own")


@pytest.mark.parametrize("version", PYTHONS[:2])
def test_the_board_pythons_are_what_they_claim(on_board, version):
    code = "import sys, importlib.util as u; print(sys.version, [u.find_spec(n) for n in ('torch', 'uod_plugin')])"
    printed = on_board(version, "-I", "-c", code).stdout
    assert printed.startswith(version + ".") and "[None, None]" in printed


@pytest.mark.parametrize("version", PYTHONS)
def test_it_gives_the_boxes_of_yolo_predict(on_board, version, bundle, clip, expected, assert_same_boxes):
    frames = on_board(version, "-I", bundle / "run.py", clip, "--backend", "onnx", "--threads", 3).frames
    assert_same_boxes(frames, expected)
    assert [(frame["frame"], frame["time_s"]) for frame in frames] == [(n, n / 25) for n in range(12)]
    names = {(box["class"], box["name"]) for frame in frames for box in frame["boxes"]}
    assert names == {(0, "fish"), (1, "starfish"), (2, "jellyfish")}


def test_restoration_and_class_names_reach_the_board(
    uod, on_board, variants, clip, predicted, assert_same_boxes, tmp_path
):
    uod("jetson", variants / "renamed.pt", "--board", "nano", "--out", tmp_path / "b", "--camera", "240x140")
    frames = on_board("3.6", tmp_path / "b" / "run.py", clip).frames
    assert_same_boxes(frames, predicted(variants / "restored.pt"), pixels=0.5, score=0.01, share=0.9)
    assert {box["name"] for frame in frames for box in frame["boxes"]} == {"$(touch ran)'; \"", "sjøstjerne", "010"}
    assert "touch" not in (tmp_path / "b" / "build_engine.sh").read_text()


def test_a_photo_is_one_frame_and_goes_to_the_file(on_board, bundle, scenes, expected, assert_same_boxes, tmp_path):
    cv2.imwrite(str(tmp_path / "12:30.png"), scenes[3])
    on_board("own", bundle / "run.py", tmp_path / "12:30.png", "--out", tmp_path / "new" / "boxes.jsonl")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["boxes.jsonl"]
    assert_same_boxes([json.loads((tmp_path / "new" / "boxes.jsonl").read_text())], expected[3:4])


def test_a_photo_that_is_cut_short_is_refused_and_one_with_a_trailer_is_not(on_board, bundle, scenes, tmp_path):
    jpeg = cv2.imencode(".jpg", scenes[0])[1].tobytes()
    (tmp_path / "cut.jpg").write_bytes(jpeg[: len(jpeg) // 2])
    (tmp_path / "trailer.jpg").write_bytes(jpeg + b"\xff\xda more")
    assert (
        "cut.jpg: cannot be read as an image: it is cut short"
        in on_board("own", bundle / "run.py", tmp_path / "cut.jpg", ok=False).stderr
    )
    assert len(on_board("own", bundle / "run.py", tmp_path / "trailer.jpg").frames) == 1


def test_frames_of_another_shape_are_pointed_out(on_board, bundle, scenes, clip, tmp_path):
    cv2.imwrite(str(tmp_path / "tall.png"), cv2.transpose(scenes[0]))
    assert "the frames are 140x240" in on_board("own", bundle / "run.py", tmp_path / "tall.png").stderr
    assert "note" not in on_board("own", bundle / "run.py", clip, "--frames", 1).stderr


def test_it_runs_an_export_outside_a_folder(on_board, bundle, clip, expected, assert_same_boxes):
    done = on_board("own", "-m", "uod_plugin.deploy.runner", clip, "--model", bundle / "model.onnx", "--threads", 1)
    assert_same_boxes(done.frames, expected)


def test_bad_input_is_named_and_nothing_is_lost(on_board, bundle, clip, tmp_path):
    (tmp_path / "empty.mp4").touch()
    earlier = tmp_path / "boxes.jsonl"
    earlier.write_text("earlier\n")
    footage = shutil.copy(clip, tmp_path)
    for arguments, message in [
        ((tmp_path / "absent.mp4",), "absent.mp4: no such file"),
        ((tmp_path / "empty.mp4", "--out", tmp_path / "new.jsonl"), "empty.mp4: cannot be read as a video"),
        ((clip, "--out", earlier), "boxes.jsonl: already exists"),
        ((clip.as_uri(),), "give its plain path"),
        ((footage, "--out", footage), "clip.avi: the output's name must end in .jsonl"),
        ((clip, "--backend", "tensorrt"), "model.engine: is not built yet"),
        ((clip, "--conf", 25), "25 is not from 0 to 1"),
        (("csi:front",), "csi:front: a CSI camera is written csi:0"),
    ]:
        assert message in on_board("own", bundle / "run.py", *arguments, ok=False).stderr
    assert earlier.read_text() == "earlier\n" and (tmp_path / "clip.avi").read_bytes() == clip.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["boxes.jsonl", "clip.avi", "empty.mp4"]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("bundle.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "is in format 2"),
        ("bundle.json", lambda data: data[:100], "bundle.json: is damaged"),
        ("model.onnx", lambda data: data[:100000], "model.onnx: cannot be loaded"),
        ("model.onnx", lambda data: data[:100000] + b"\0" * 4 + data[100004:], "not the file that was exported"),
    ],
)
def test_a_badly_copied_folder_is_refused(on_board, bundle, tmp_path, file, change, message):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    assert message in on_board("own", copy / "selftest.py", ok=False).stderr


def test_memory_is_flat_at_ten_times_the_length(on_board, bundle, scenes, write_video, tmp_path):
    # The process reports its own peak: the one that its parent can ask for includes the parent's.
    code = (
        "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__');"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    pictures = [cv2.resize(scene, (640, 360)) for scene in scenes]
    peaks_mb = []
    for repeats in (5, 50):
        video = write_video(tmp_path / f"{repeats}.avi", pictures * repeats, "mpeg4")
        done = on_board("3.6", "-c", code, bundle / "run.py", video, "--threads", 2)
        assert len(done.frames) == 12 * repeats
        peaks_mb.append(int(done.stdout.split()[-1]) / 1000)
    assert peaks_mb[1] < min(peaks_mb[0] + 10, 300)
