"""What a study file means, and that its mistakes are found before any training."""

import shutil

import pytest
import torch
import yaml
from ultralytics.nn.tasks import DetectionModel

from uod_plugin.common.errors import UodError
from uod_plugin.evaluate.truth import open_dataset
from uod_plugin.integration.lookup import CFG
from uod_plugin.study.datasets import thinned
from uod_plugin.study.running import run_study
from uod_plugin.study.spec import read_study

BASE = {"data": "reef/data.yaml", "models": ["tiny.yaml"]}


def planned(folder, train=False, **fields):
    (folder / "study.yaml").write_text(yaml.safe_dump({**BASE, **fields}, sort_keys=False))
    return run_study(folder / "study.yaml", folder / "out", train=train).runs


def second(**entry):
    """The mistake is in the last run, where it would cost most."""
    return {"models": ["tiny.yaml", {"label": "b", "model": "tiny.yaml", **entry}]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"seed": [0]}, "unknown key 'seed'; did you mean seeds"),
        ({"seeds": [0, 0]}, "the seed '0' is given twice"),
        ({"seeds": 3}, "seeds must be a list"),
        ({"seeds": list(range(3000))}, "3,000 runs"),
        ({"checkpoint": "final"}, "checkpoint must be best or last"),
        ({"conf": 2}, "conf must be a number from 0.001 to 1"),
        ({"grid": {"lr0": 0.1}}, "grid must be lines such as"),
        ({"splits": {"a": {"by": "clip", "folds": 2.5}}}, "the split 'a': folds must be a whole number"),
        ({"models": [{"label": "a"}]}, "model 1: model must be given"),
        ({"models": []}, "models must be a list"),
        ({"by": "(reef)"}, "does not match"),
        ({"data": "gone.yaml"}, "gone.yaml: no such dataset"),
        ({"data": None}, "names no dataset"),
        ({"grid": {"epochs": [1, 0]}}, "epochs=0"),
        ({"grid": {"lr0": [0.1, 0.2]}}, "lr0 has no effect with optimizer=auto"),
        ({"grid": {"epochs": [1, 2]}, **second(options={"epochs": 1})}, "the grid varies 'epochs'"),
        ({"splits": {"a": None, "b": {"ratio": [7, 3]}}}, "the split 'b' needs `by`"),
        ({"splits": {"a": None, "b": {"by": "frame", "ratio": [1]}}}, "the split 'b': the ratio must be"),
        ({"splits": {"a": None, "b": {"models": ["tin"]}}}, "'tin', which is no model's label"),
        ({"splits": {"a": None, "b": "reef/data.yaml"}}, "the very same run"),
        (second(label="tiny"), "the label 'tiny' is given twice"),
        (second(), "the very same run"),
        (second(epochs=3), "model 2 has an unknown key 'epochs'"),
        (second(model="yolo-oud.yaml"), "yolo-oud.yaml: no such model"),
        (second(model="yolo26n.pt"), "nothing is downloaded"),
        (second(options={"epoch": 3}), "the model 'b': 'epoch' is not an option; did you mean epochs"),
        (second(options={"seed": 3}), "'seed' is not an option of a study"),
        (second(options={"mix": "more.yaml"}), "mix= cannot be used in a study"),
        (second(options={"iou": 0.5}), "'iou' is not an option of a study"),
        (second(options={"imgsz": "large"}), "imgsz=large"),
        (second(options={"batch": 0}), "batch=0"),
        (second(options={"fraction": [4, 2, 1]}), "must be a share, a count or"),
        (second(options={"optimizer": "Adamw2"}), "optimizer=Adamw2: must be one of"),
        (second(options={"restore": "weiner"}), "unknown method 'weiner'"),
        (second(options={"cache": "disk"}), "never writes among your images"),
        (second(options={"device": "abacus"}), "no such device"),
        (second(options={"val": False}), "set `checkpoint: last`"),
        (second(options={"cfg": "gone.yaml"}), "cfg=gone.yaml: cannot be read"),
        (second(options={"pretrained": "yolo26n.pt"}), "no such file; nothing is downloaded"),
    ],
)
def test_a_mistake_is_named_before_any_training(here, fields, message):
    with pytest.raises(UodError, match=f"study.yaml: .*{message}"):
        planned(here, train=True, **fields)
    assert not (here / "out" / "runs").exists()


@pytest.mark.parametrize(
    ("file", "message"),
    [("labels/test/3_f0001.txt", "3_f0001.txt:1: unknown class"), ("images/train/1_f0007.jpg", "cannot be read")],
)
def test_so_is_a_bad_file_of_the_dataset(here, file, message):
    (here / "reef" / file).write_text("7 0.5 0.5 0.1 0.1\n")
    with pytest.raises(UodError, match=message):
        planned(here, train=True)
    assert not (here / "out" / "runs").exists()


def test_so_are_weights_of_another_network(here):
    (here / "wide.yaml").write_text((here / "tiny.yaml").read_text().replace("8,", "24,").replace("16,", "96,"))
    wide = DetectionModel("wide.yaml", verbose=False)
    torch.save({"model": wide, "train_args": {}}, "wide.pt")
    assert planned(here, models=["wide.yaml"], options={"pretrained": "wide.pt"})
    with pytest.raises(UodError, match="has no layer that fits"):
        planned(here, options={"pretrained": "wide.pt"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: [a]\nmodels: [b]", "the key 'models' is given twice"),
        ("models: [a\nseeds: 1", "study.yaml:2: is not valid YAML"),
        ("models: &a [*a]", "more than 50,000 values"),
        ("[" * 5000, "nested too deeply"),
        ("models: !!python/name:os.getcwd", "is not valid YAML"),
        ("- a", "must hold lines of the form"),
    ],
)
def test_what_is_no_study_is_a_short_error(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(UodError, match=message):
        read_study(tmp_path / "study.yaml")


def test_runs_go_seed_by_seed_through_splits_models_and_grid(here):
    (here / "study.yaml").write_text(
        "data: reef/data.yaml\nseeds: [5, 6]\nsplits: {own: , new: {by: clip, folds: 2, models: [b]}}\n"
        "options: {cfg: cfg/recipes/paper.yaml, epochs: 7}\ngrid: {lr0: [1e-3, 0.01]}\n"
        "models: [tiny.yaml, {label: b, model: tiny.yaml, options: {epochs: 8}}]\n"
    )
    runs = run_study("study.yaml", "out", options={"batch": 2}, train=False).runs
    both = ["b lr0=0.001", "b lr0=0.01"]
    labels = {"own": ["tiny lr0=0.001", "tiny lr0=0.01", *both], "new fold1": both, "new fold2": both}
    expected = [(seed, split, label) for seed in (5, 6) for split in labels for label in labels[split]]
    assert [(run.job.seed, run.split, run.label) for run in runs] == expected
    options = [[run.job.options[key] for key in ("epochs", "lr0", "batch", "momentum")] for run in runs[1:3]]
    assert options == [[7, 0.01, 2, 0.9], [8, 0.001, 2, 0.9]]


@pytest.mark.parametrize("recipe", ["adamw", "new-sites", "paper", "underwater"])
def test_every_recipe_can_be_a_studys_options(here, recipe):
    assert planned(here, options={"cfg": f"cfg/recipes/{recipe}.yaml"})[0].job.options["optimizer"] != "auto"


def test_only_the_very_same_run_shares_a_result(here):
    def files(**fields):
        job = planned(here, **fields)[0].job
        return job.folder, job.result_file.parent.name

    training, scoring = same = files()
    shutil.copytree("reef", "moved")
    assert files(data="moved/data.yaml", seeds=[0, 1], models=[{"label": "new", "model": "tiny.yaml"}]) == same
    assert files(options={"workers": 0}) == same
    for fields in ({"by": "lighting"}, {"checkpoint": "last"}, {"conf": 0.5}):
        assert files(**fields)[0] == training and files(**fields)[1] != scoring
    (here / "reef/labels/test/3_f0000.txt").write_text("1 .5 .5 .5 .5\n")
    assert files()[0] == training and files()[1] != scoring

    seen = [training, files(seeds=[1])[0], files(options={"epochs": 2})[0]]
    (here / "reef/labels/train/1_f0000.txt").write_text("1 .5 .5 .5 .5\n")
    seen.append(files()[0])
    shutil.copy("reef/images/val/2_f0001.jpg", "reef/images/val/2_f0000.jpg")
    seen.append(files()[0])
    for clip in ("north", "south"):
        (here / "reef/frames.csv").write_text(f"image,clip,frame\n1_f0000.jpg,{clip},0\n")
        seen.append(files()[0])
    (here / "tiny.yaml").write_text((here / "tiny.yaml").read_text() + "recipe: own.yaml\n")
    for epochs in (3, 4):
        (here / "own.yaml").write_text(f"epochs: {epochs}\n")
        seen.append(files()[0])
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize("damage", ["", "[1]", '{"scores": 1}'])
def test_a_damaged_file_of_the_store_is_named(here, damage):
    splits = {"a": {"by": "clip", "ratio": [2, 1]}}
    result = planned(here, splits=splits)[0].job.result_file
    result.parent.mkdir(parents=True)
    for file in (result, *here.glob("out/splits/*.json")):
        file.write_text(damage)
        with pytest.raises(UodError, match=f"{file.name}: is damaged; delete it"):
            planned(here, splits=splits)
        file.unlink()
    assert planned(here, splits=splits)[0].job.result_file == result


def test_a_fraction_is_spread_over_the_images(here):
    thinned(open_dataset("reef/data.yaml", "val"), 0.25, here)
    assert [line[-5] for line in (here / "train.txt").read_text().split()] == ["0", "4"]
    assert len((here / "val.txt").read_text().split()) == 2


@pytest.mark.parametrize(
    ("out", "message"),
    [("reef", "neither empty nor a study's"), ("reef/images/val/out", "never written"), ("later", "newer uod_plugin")],
)
def test_a_folder_that_is_not_the_studys_is_left_alone(here, out, message):
    (here / "study.yaml").write_text(yaml.safe_dump(BASE))
    (here / "later").mkdir()
    (here / "later" / "study.json").write_text('{"format": 2}')
    before = sorted(here.rglob("*"))
    with pytest.raises(UodError, match=message):
        run_study("study.yaml", out)
    assert sorted(here.rglob("*")) == before


@pytest.mark.parametrize("name", [file.name for file in sorted((CFG / "studies").glob("*.yaml"))])
def test_each_study_that_ships_passes_its_checks_on_a_users_data(here, name):
    outcome = run_study(name, "out", data="reef/data.yaml", train=False)
    assert len({run.label for run in outcome.runs}) > 1
    assert [file.parent.name for file in CFG.glob(f"*/{name}")] == ["studies"]


def test_names_stay_as_they_were_typed(tmp_path):
    (tmp_path / "study.yaml").write_text(
        "data: a.yaml\ntitle: 1.10\nsplits:\n  7:2:1: {by: frame, models: [010]}\n  off:\n"
        "models: [{label: 010, model: a.yaml, options: {epochs: 3}}, {label: no, model: b.yaml}]\n"
    )
    study = read_study(tmp_path / "study.yaml")
    assert [(split.name, split.entries) for split in study.splits] == [("7:2:1", ["010"]), ("off", ["010", "no"])]
    assert (study.title, study.variants[0].options[1]) == ("1.10", {"epochs": 3})


def test_the_report_says_if_test_repeats_val(here):
    data = here / "reef/data.yaml"
    data.write_text(data.read_text().replace("images/test", "images/val"))
    planned(here)
    assert "'test' repeats 'val'" in (here / "out/report.md").read_text()


def test_a_folder_of_the_first_release_keeps_its_runs_and_their_random_start(here):
    def job(**options):
        return planned(here, models=["yolov4-tiny.yaml"], options={"imgsz": 32, **options})[0].job

    new = job()
    assert "pretrained" not in new.options and job().training == new.training
    (here / "out" / "study.json").write_text('{"format": 1}')
    old = job()
    assert old.options["pretrained"] is False and old.training != new.training
    assert old.training == "8d21834d264403b5"  # as 0.1.0 names this run
    assert (old.options["optimizer"], old.options["box"], old.options["warmup_epochs"]) == ("AdamW", 5, 3)
    assert "start from random weights" in (here / "out" / "report.md").read_text()
    named = job(cfg="cfg/recipes/underwater.yaml")
    assert (named.options["optimizer"], named.training) == ("AdamW", "9740d52b1cdaea2a")
    planned(here)
    assert "0.1.0" not in (here / "out" / "report.md").read_text()
