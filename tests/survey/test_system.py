"""Odd names, damaged files of our own, and a table that a spreadsheet holds open."""

import os
import shutil

import numpy as np
import onnx
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.models.loading import load_backend
from uod_plugin.survey import surveying
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.surveying import Settings


def test_long_and_foreign_names_and_a_link_to_itself_stop_nothing(kit, survey, tmp_path):
    names = ["Łeba_沖縄.MP4", "x" * 245 + ".mp4", "y" * 252 + ".ts"]
    video = kit.video(tmp_path / "one.mp4", 12, lambda n: kit.school(2))
    (tmp_path / "dives").mkdir()
    for name in names:
        shutil.copy(video, tmp_path / "dives" / name)
    (tmp_path / "dives" / "loop.mp4").symlink_to("loop.mp4")
    extras = "--video", "--to-label", 9
    done = survey(tmp_path / "dives", tmp_path / "out", *extras, env={"PYTHONIOENCODING": "cp1252"}, ok=False)
    assert "loop.mp4" in done.output and "Traceback" not in done.output
    counted = kit.table(tmp_path / "out" / "maxn.csv", species="fish", maxn="2")
    assert {row["recording"] for row in counted} == {name.partition(".")[0] for name in names}
    assert len(list(tmp_path.glob("out/annotated/*.mp4"))) == 3
    assert list(tmp_path.glob("out/to_label/**/xxx*.jpg"))


def test_a_stored_scan_with_any_byte_changed_is_right_or_made_again(results):
    survey = Survey.load(results)
    recording = survey.recordings[0]
    file, boxes = survey.scan_file(recording), survey.scan(recording).boxes
    whole = file.read_bytes()
    for at in (*range(150), *range(len(whole) - 300, len(whole))):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        scan = survey.scan(recording)
        assert scan is None or np.array_equal(scan.boxes, boxes)


def test_a_damaged_list_of_files_is_made_again(kit, surveyed, results):
    (results / "store" / "files.json").write_text("7")
    surveying.publish(results)
    assert kit.tables(results) == kit.tables(surveyed)


def test_a_damaged_export_cache_is_made_again(released, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    tensor = np.random.default_rng(0).random((1, 7, 64, 64), np.float32)
    wanted = load_backend(released / "tiny.pt")(tensor)
    [graph], [record] = tmp_path.rglob("*.onnx"), tmp_path.rglob("*.json")
    whole = graph.read_bytes()
    weights = max((one.raw_data for one in onnx.load(graph).graph.initializer), key=len)
    for file, damaged in ((graph, whole.replace(weights, bytes(len(weights)))), (graph, whole[:999]), (record, b"[")):
        file.write_bytes(damaged)
        assert np.array_equal(load_backend(released / "tiny.pt")(tensor), wanted)
        assert file.read_bytes() != damaged


def test_while_a_table_is_open_in_a_spreadsheet_none_changes(kit, detector, tmp_path, monkeypatch):
    def run(fish):
        kit.video(tmp_path / "dives" / f"reef{fish}.mp4", 10, lambda n: kit.school(fish))
        surveying.survey([tmp_path / "dives"], tmp_path / "out", detector, Settings(10))
        return kit.tables(tmp_path / "out")

    def as_on_windows(stock):
        def move(source, target):
            if target == tmp_path / "out" / "maxn.csv":
                raise PermissionError(13, "used by another process")
            stock(source, target)

        return move

    before = run(1)
    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, as_on_windows(getattr(os, name)))
        with pytest.raises(UodError, match=r"maxn\.csv: cannot be replaced .* close it"):
            run(3)
    assert kit.tables(tmp_path / "out") == before
    assert run(3)["maxn.csv"] != before["maxn.csv"]
