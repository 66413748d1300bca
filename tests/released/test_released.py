"""What version 0.1.0 stored still opens, and gives what it gave then."""

import csv
import importlib
import json
import os
import shutil

import pytest
from ultralytics import YOLO

from uod_plugin.common.errors import UodError
from uod_plugin.deploy.runner.folder import Folder
from uod_plugin.deploy.runner.selftest import open_tested
from uod_plugin.evaluate.evaluation import evaluate
from uod_plugin.infer import Detector
from uod_plugin.study.running import run_study
from uod_plugin.survey import surveying
from uod_plugin.video import VideoReader


@pytest.fixture
def old(released, tmp_path, monkeypatch):
    """A copy of the files to work in, with the dates that the survey knew its videos by."""
    folder = shutil.copytree(released, tmp_path / "old")
    monkeypatch.chdir(folder)
    for recording in json.loads((folder / "survey" / "survey.json").read_text())["recordings"]:
        [video] = recording["videos"]
        os.utime(video["path"], ns=(video["changed_ns"],) * 2)
    return folder


@pytest.fixture(scope="module")
def boxes(released):
    return json.loads((released / "boxes.json").read_text())


def tables(folder):
    files = (file for file in sorted(folder.rglob("*")) if file.suffix in (".csv", ".txt"))
    return {file.relative_to(folder): list(csv.reader(file.read_text("utf-8-sig").splitlines())) for file in files}


@pytest.mark.parametrize(
    ("name", "model", "options"),
    [
        ("fish", "uod-fish.pt", {}),
        ("fish, live", "uod-fish.pt", {"look_ahead": 0}),
        ("tiny", "tiny.pt", {"conf": 0.1}),
        ("tiny", "tiny.onnx", {"conf": 0.1}),
    ],
)
def test_weights_give_their_old_boxes(released, boxes, assert_same_rows, name, model, options):
    results = YOLO(released / model).predict(released / "dives" / "bay.mp4", stream=True, verbose=False, **options)
    assert sum(map(len, boxes[name])) > 20
    assert_same_rows(
        [result.boxes.data.numpy() for result in results], boxes[name], 0.1, 0.002, options.get("conf", 0.25)
    )


def test_a_reviewed_survey_gives_its_tables_again(uod, old, released):
    for table in old.glob("survey/*.csv"):
        table.unlink()
    assert "bay: MaxN 3 bream" in uod("survey", "--out", "survey", cwd=old).stdout
    now = tables(old / "survey")
    for name, rows in tables(released / "survey").items():  # recordings.csv has gained columns
        assert [row[: len(rows[0])] if name.stem == "recordings" else row for row in now[name]] == rows
    assert (old / "survey" / "matrix.csv").read_text() == "sample,bream,fish\nbay,3,0\ncove,0,2\n"


def test_a_survey_that_the_old_weights_began_is_finished_as_the_refusal_says(uod, old, released):
    (old / "uod-fish.pt").rename(old / "old.pt")
    shutil.copyfile(old / "tiny.pt", old / "uod-fish.pt")  # stands for newer weights of that name
    stored = surveying.Survey.load(old / "survey")
    stored.scan_file(stored.recordings[1]).unlink()
    with pytest.raises(UodError, match=r"git show ed92148:uod_plugin/weights/uod-fish.pt > old.pt.*--model old.pt"):
        surveying.survey(["dives"], "survey")
    done = uod("survey", "dives", "--out", "survey", "--model", "old.pt", cwd=old)
    assert "1 of 2 recordings were already done" in done.stderr
    assert (old / "survey" / "maxn.csv").read_text() == (released / "survey" / "maxn.csv").read_text()


def test_a_study_keeps_its_runs_and_its_figures(old, released):
    outcome = run_study("study.yaml", "study", train=False)
    assert len(outcome.results) == 1 and not outcome.missing
    before, after = tables(released / "study"), tables(old / "study")
    assert before and {name: after[name] for name in before} == before


def test_an_evaluation_gives_its_figures_again(old):
    evaluate(["tiny.pt"], "reef/data.yaml", "again", conf=0.1)
    before, after = (list(csv.DictReader((old / name / "metrics.csv").open())) for name in ("eval", "again"))
    assert float(before[0]["recall"]) > 0 and [list(row) for row in before] == [list(row) for row in after]
    for name in ("map50", "map50_95", "precision", "recall", "mean_iou", "count_error"):
        assert float(after[0][name]) == pytest.approx(float(before[0][name]), abs=0.001)


def test_a_jetson_folder_passes_its_self_test_and_gives_its_boxes(released, boxes, assert_same_rows):
    detector = Detector(open_tested(Folder(released / "jetson")), conf=0.1)
    with VideoReader(released / "dives" / "bay.mp4") as video:
        assert_same_rows([found.rows for found in detector.run(video)], boxes["tiny"], 0.1, 0.002, 0.1)


@pytest.mark.parametrize(
    "name",
    [
        *("evaluate.evaluation.evaluate", "evaluate.matching.match_all", "evaluate.metrics.score"),
        *("evaluate.timing.time_models", "evaluate.truth.read_truth", "integration.safe_loading.load_model"),
        *("motion.background.Estimator", "nn.restoration.RestorationLayer", "restore.batch.restore_files"),
        *("restore.parse_restoration", "restore.search", "restore.uiqm", "study.running.run_study"),
        *("survey.surveying.Settings", "survey.surveying.survey", "video.VideoReader", "video.VideoWriter"),
        *("video.is_video", "data.importing.import_dataset", "data.check.check_dataset", "data.plots.draw_plots"),
        *("data.split.split_dataset", "data.clips.frames_of", "data.clips.clips_of", "data.groups.groups_of"),
    ],
)
def test_a_name_in_its_manual_is_still_there(name):
    module, _, attribute = name.rpartition(".")
    assert callable(getattr(importlib.import_module(f"uod_plugin.{module}"), attribute))
