"""Studies that really train, and are really killed."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from ultralytics import YOLO
from ultralytics.utils.torch_utils import get_flops

from uod_plugin.common.errors import UodError
from uod_plugin.study.running import run_study
from uod_plugin.study.work import complete

EPOCHS = 30
STUDY = f"""
data: reef/data.yaml
checkpoint: last
by: '^(\\d+)_'
options: {{epochs: 1, imgsz: 32, batch: 8, nbs: 8, optimizer: AdamW, lr0: 0.02, mosaic: 0, scale: 0, translate: 0}}
models:
  # more
  - {{label: short, model: tiny.yaml, options: {{fraction: 0.5}}}}
  - {{label: long, model: tiny.yaml, options: {{epochs: {EPOCHS}}}}}
"""


def started(folder, *more):
    command = [Path(sys.executable).with_name("uod"), "study", "study.yaml", "--out", "out", *more]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def contents(folder):
    return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in folder.rglob("*") if file.is_file()}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_resumed(job):
    assert "Resuming training" in (job.folder / "log.txt").read_text(encoding="utf-8")
    with (job.folder / "train" / "results.csv").open() as file:
        assert [int(row["epoch"]) for row in csv.DictReader(file)] == list(range(1, EPOCHS + 1))


@pytest.fixture(scope="module")
def killed(workshop, uod, wait_for, tmp_path_factory):
    """A study that is killed in its second run, and started again with a model added that cannot train."""
    folder = workshop(tmp_path_factory.mktemp("killed"))
    with (folder / "reef/images/train/1_f0000.jpg").open("ab") as image:
        image.write(b"stock Ultralytics would rewrite a file with bytes after its end")
    file, out = folder / "study.yaml", folder / "out"
    file.write_text(STUDY)
    seen = SimpleNamespace(folder=folder, out=out, data=contents(folder / "reef"))
    seen.short, seen.long = (run.job for run in run_study(file, out, train=False).runs)
    with started(folder) as study:
        try:
            wait_for(lambda: seen.long.weights.exists() or study.poll() is not None)
            [child] = psutil.Process(study.pid).children()
            child.suspend()
            with pytest.raises(UodError, match="another run is writing"):
                run_study(file, out)
        finally:
            study.kill()
    child.resume()
    wait_for(lambda: has_ended(child))
    seen.report, seen.finished = (out / "report.md").read_text(), contents(seen.short.folder)
    seen.first_s = json.loads((seen.long.folder / "train" / "time.json").read_text())["wall_s"]
    assert not seen.long.result_file.exists()

    file.write_text(STUDY.replace("# more", "- {label: frozen, model: tiny.yaml, options: {freeze: 99}}"))
    seen.done = uod("study", "study.yaml", "--out", "out", cwd=folder, ok=False)
    return seen


def test_a_killed_study_repeats_no_finished_run_and_resumes_the_other(killed):
    assert "1 of 2 runs are finished" in killed.report
    assert contents(killed.short.folder) == killed.finished
    assert_resumed(killed.long)
    assert json.loads(killed.long.result_file.read_text())["wall_s"] > killed.first_s


def test_a_failed_run_is_named_and_does_not_stop_the_others(killed, table):
    assert [row["state"] for row in table(killed.out, "runs")] == ["failed", "finished", "finished"]
    assert "error: 1 of 3 runs failed" in killed.done.stderr and "Traceback" not in killed.done.output
    assert "Failed: frozen, split given, seed 0: " in (killed.out / "report.md").read_text()


def test_a_stock_model_writes_nothing_outside_the_folder(killed):
    assert contents(killed.folder / "reef") == killed.data
    assert sorted(os.listdir(killed.folder)) == ["out", "reef", "study.yaml", "tiny.yaml"]


def test_the_tables_hold_what_ultralytics_measures(killed, table, tmp_path):
    yolo = YOLO(killed.long.weights)
    data = shutil.copytree(killed.folder / "reef", tmp_path / "reef") / "data.yaml"
    # With rect=False, val does not pad these 32 px images to 64, and so sees what prediction sees.
    map50 = yolo.val(data=str(data), split="test", rect=False, plots=False, project=str(tmp_path)).box.map50
    assert map50 > 0.1
    assert float(table(killed.out, "accuracy")[2]["test mAP50"]) == pytest.approx(map50, abs=0.015)
    assert {(row["part"], row["group"]) for row in table(killed.out, "groups")} > {("val", "2"), ("test", "3")}
    short, long = table(killed.out, "cost")
    assert float(long["G multiply-adds"]) == pytest.approx(get_flops(yolo.model.fuse(), 32) / 2, rel=0.1)
    assert (float(short["epochs"]), float(long["epochs"])) == (1, EPOCHS) and float(long["FPS"]) > 0
    assert "4 images, 4 boxes" in (killed.short.folder / "log.txt").read_text(encoding="utf-8")


def test_other_scoring_trains_nothing_again(killed, tmp_path):
    out = shutil.copytree(killed.out, tmp_path / "out")
    (tmp_path / "study.yaml").write_text(STUDY.replace("checkpoint: last", "checkpoint: best"))
    shutil.copy(killed.folder / "tiny.yaml", tmp_path)
    job = run_study(tmp_path / "study.yaml", out, data=killed.folder / "reef/data.yaml", train=False).missing[1].job
    trained = contents(job.folder / "train")
    complete(job)
    assert job.result_file.exists()
    assert contents(job.folder / "train") == trained and trained


def test_a_run_refuses_data_that_changed_after_the_study_began(here):
    (here / "study.yaml").write_text(STUDY)
    job = run_study("study.yaml", "out", train=False).runs[0].job
    (here / "reef/labels/train/1_f0000.txt").write_text("")
    with pytest.raises(UodError, match="has changed since the study began"):
        complete(job)


def test_a_run_refuses_a_model_that_changed_after_the_study_began(here):
    (here / "study.yaml").write_text(STUDY)
    job = run_study("study.yaml", "out", train=False).runs[0].job
    (here / "tiny.yaml").write_text((here / "tiny.yaml").read_text().replace("[16,", "[32,"))
    with pytest.raises(UodError, match="it or its weights have changed"):
        complete(job)


@pytest.mark.parametrize(
    ("marker", "start", "optimizer"),
    [({"packaged_start": True}, "the packaged csp-tiny.npz", "Muon"), ({}, "random weights", "AdamW")],
    ids=["today's", "0.1.0's"],
)
def test_a_papers_model_trains_with_the_defaults_of_its_folder(here, uod, marker, start, optimizer):
    (here / "study.yaml").write_text("data: reef/data.yaml\nmodels: [yolov4-tiny.yaml]")
    (here / "out").mkdir()
    (here / "out" / "study.json").write_text(json.dumps({"format": 1, **marker}))
    uod("study", "study.yaml", "--out", "out", "epochs=1", "imgsz=64", cwd=here)
    [log] = (file.read_text(encoding="utf-8") for file in here.glob("out/runs/*/log.txt"))
    assert f"from {start}" in log and f"optimizer={optimizer}," in log


def test_a_study_on_a_cluster_survives_the_loss_of_a_worker(here, dask_cluster, wait_for, table):
    (here / "study.yaml").write_text(STUDY)
    shutil.rmtree(here / "reef/images/test")
    long = run_study("study.yaml", "out", train=False).runs[1].job
    with started(here, "--scheduler", dask_cluster.scheduler_address) as study:
        try:
            wait_for(lambda: long.weights.exists() or study.poll() is not None)
            for worker in map(psutil.Process, dask_cluster.worker_pids()):
                if any(file.path == str(long.folder / "log.txt") for file in worker.open_files()):
                    worker.kill()
            output = study.communicate(timeout=300)[0]
        finally:
            study.kill()
    assert study.returncode == 0, output
    assert [row["state"] for row in table(here / "out", "runs")] == ["finished", "finished"]
    assert_resumed(long)
