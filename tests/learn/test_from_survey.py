"""`uod learn` on a survey of real photos, reviewed from their labels."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from uod_plugin.models.loading import load_backend
from uod_plugin.survey import edits
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.log import Log
from uod_plugin.survey.surveying import Settings, survey


def test_a_reviewed_survey_tunes_its_own_model_for_boxes_alone(shared, tmp_path):
    photos = sorted(shared.glob("obsea/images/val/20230916*"))[:3]
    survey(photos, tmp_path / "results", settings=Settings(imgsz=256))
    [scan] = Survey.load(tmp_path / "results").scans()
    about, made = {"recording": scan.recording, "check": scan.tracks_check}, []
    made.append(edits.Reject(animals=[str(track) for track in scan.tracks[scan.tracks > 0]], **about))
    for sample, photo in enumerate(photos):
        for species, *xywh in np.loadtxt(shared / "obsea" / "labels" / "val" / f"{photo.stem}.txt", ndmin=2):
            centre, size = np.reshape(xywh, (2, 2)) * (1920, 1080)
            key, seen = f"n{len(made)}", [edit.animal for edit in made[1::2]]
            xyxy = (*(centre - size / 2), *(centre + size / 2))
            made.append(edits.Add(animal=key, sample=sample, xyxy=xyxy, beside=seen, **about))
            made.append(edits.Name(animals=[key], name=f"species {species:g}", **about))
    Log(tmp_path / "results").record([edits.Decision(id="fromlabels", who="labels", edits=made)])

    command = [Path(sys.executable).with_name("uod"), "learn", "results", "--out", "site.pt", "--steps", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Learnt from 2 frames, and scored on 1" in done.stdout and "by class" not in done.stdout, done.stderr
    if done.returncode:  # one step may go either way
        assert "got worse" in done.stderr and not (tmp_path / "site.pt").exists()
    else:
        info = load_backend(tmp_path / "site.pt", onnx=False).info
        assert (info.names, info.motion) == (("fish",), True)
