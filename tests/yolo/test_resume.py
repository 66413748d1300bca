import csv
import signal

import pytest
from ultralytics import YOLO

from uod_plugin.common.errors import UodError

KILLED_WHILE_SAVING = """
import os, pathlib, signal, sys
from ultralytics.cfg import entrypoint

write, saves = pathlib.Path.write_bytes, []

def write_half(path, data):
    if path.name == "last.pt":
        saves.append(path)
        if len(saves) == 2:
            write(path, data[: len(data) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
    return write(path, data)

pathlib.Path.write_bytes = write_half
entrypoint(" ".join(["yolo", *sys.argv[1:]]))
"""


def test_a_run_killed_while_saving_resumes_with_its_options(python, yolo, slim, quick, words, tmp_path):
    options = {"epochs": 3, "label_smoothing": 0.3, "lr_steps": "[2]", "restore": "wiener:k=2"}
    arguments = ["train", f"model={slim}", *words({**quick, **options})]
    assert python("-c", KILLED_WHILE_SAVING, *arguments, cwd=tmp_path, ok=False).returncode == -signal.SIGKILL
    last = tmp_path / "runs/train/weights/last.pt"
    before = YOLO(last).model.model[-1].priors
    with pytest.raises(UodError, match=r"the run to resume has label_smoothing=0\.3"):
        YOLO(last).train(resume=True, label_smoothing=0.1)

    done = yolo("train", f"resume={last}", cwd="/")
    assert "label_smoothing=0.3" in done.output
    with open(tmp_path / "runs/train/results.csv") as results:
        rates = {row["epoch"]: float(row["lr/pg0"]) for row in csv.DictReader(results)}
        assert results.seek(0) == 0 and len(results.readlines()) == 4
    assert rates == pytest.approx({"1": 0.002, "2": 0.002, "3": 0.0004})
    after = YOLO(last).model
    assert (after.yaml["label_smoothing"], after.yaml["restore"]["k"]) == (0.3, 2)
    assert after.model[-1].priors.equal(before)
    assert sorted(file.name for file in last.parent.iterdir()) == ["best.pt", "last.pt"]


def test_a_finished_run_says_so_and_starts_nothing(yolo, own_checkpoint, tmp_path):
    done = yolo("train", "resume", "model=best.pt", cwd=tmp_path, ok=False)
    assert "this run is finished" in done.stderr
    assert list(tmp_path.iterdir()) == [own_checkpoint]


@pytest.mark.parametrize(("resume", "cause"), [(True, "is not a checkpoint"), ("gone.pt", "no such checkpoint")])
def test_resume_never_picks_another_run(resume, cause, slim):
    with pytest.raises(UodError, match=cause):
        YOLO(slim).train(resume=resume)
