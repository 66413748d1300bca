import csv
import json
from pathlib import Path

import pytest
import torch
import yaml
from ultralytics import YOLO
from ultralytics.models.yolo.detect import DetectionTrainer

from uod_plugin.common.errors import UodError
from uod_plugin.train import cpu
from uod_plugin.train.dataset import UodDataset


def test_a_stock_model_trains_to_the_same_weights_as_without_us(yolo, quick, words, same_weights, tmp_path):
    runs = {"on": ([], {}), "off": ([], {"UOD_PLUGIN": "0"}), "idle": (["label_smoothing=0"], {})}
    runs["smooth"] = (["label_smoothing=0.1"], {})
    for name, (extra, env) in runs.items():
        yolo("train", "model=yolo26n.yaml", f"name={name}", *words(quick), *extra, cwd=tmp_path, env=env)
    on, off, idle, smooth = (tmp_path / "runs" / name / "weights/last.pt" for name in runs)
    assert same_weights(on, off)
    assert same_weights(idle, off)
    assert not same_weights(smooth, off)


def test_smoothing_reaches_both_branches_of_an_end_to_end_head(tmp_path, train):
    criterion = train("yolo26n.yaml", label_smoothing=0.2).trainer.model.criterion
    assert criterion.one2many.bce.alpha == criterion.one2one.bce.alpha == 0.2


def test_smoothing_comes_from_the_yaml_and_the_option_overrides_it(train, slim, same_weights):
    in_yaml, equal, none = (
        train(slim, **option).trainer for option in ({}, {"label_smoothing": 0.05}, {"label_smoothing": 0})
    )
    assert same_weights(in_yaml.last, equal.last)
    assert not same_weights(in_yaml.last, none.last)
    assert yaml.safe_load((in_yaml.save_dir / "args.yaml").read_text())["label_smoothing"] == 0.05


def test_anchors_fit_the_labels_unless_the_yaml_fixes_them(train, slim, data):
    for label in data.parent.glob("labels/train/*.txt"):
        label.write_text("0 0.5 0.5 0.5 0.125\n")
    fitted = train(slim)
    assert fitted.model.model[-1].priors.flatten(0, 1).mean(0).tolist() == pytest.approx([32, 8], rel=0.1)
    fixed = [[4, 5, 6, 7, 8, 9], [10, 11, 12, 13, 14, 15]]
    slim.write_text(slim.read_text().replace("anchors: 3", f"anchors: {fixed}"))
    assert train(slim, pretrained=fitted.trainer.last).model.model[-1].priors.flatten(1).tolist() == fixed


def test_the_papers_recipe_steps_the_learning_rate(train, slim):
    run = train(slim, cfg="cfg/recipes/paper.yaml", epochs=3, lr_steps=[1, 2]).trainer
    with open(run.csv) as results:
        assert [float(row["lr/pg0"]) for row in csv.DictReader(results)] == pytest.approx([0.002, 0.0004, 0.00008])
    assert isinstance(run.optimizer, torch.optim.SGD)
    assert (run.args.mosaic, run.train_loader.dataset.contrast_stretch) == (0, 0.5)


def test_defaults_come_from_the_recipe_and_the_cpu_path_is_on(slim, quick):
    del quick["imgsz"]
    model, seen = YOLO(slim), []

    def watch(trainer):
        trainer.model.model[1].register_forward_hook(lambda _module, _input, output: seen.append(output))

    model.add_callback("on_train_start", watch)
    model.train(**quick)
    assert seen[0].shape[2:] == (104, 104)
    assert seen[0].is_contiguous(memory_format=torch.channels_last)
    assert seen[0].dtype == (torch.bfloat16 if cpu.has_bfloat16() else torch.float32)


def test_further_training_takes_new_classes_and_has_no_random_backbone(train, checkpoint, data, log):
    data.write_text(data.read_text().replace("jellyfish", "jellyfish, crab"))
    assert len(train(checkpoint).names) == 4
    assert "random weights" not in log.text


def test_a_users_own_trainer_is_kept(train, slim):
    class Counting(DetectionTrainer):
        batches = 0

        def preprocess_batch(self, batch):
            self.batches += 1
            return super().preprocess_batch(batch)

        def build_dataset(self, *args):
            self.built = super().build_dataset(*args)
            return self.built

    run = train(slim, trainer=Counting).trainer
    assert run.batches == 2
    assert run.built is run.test_loader.dataset and isinstance(run.built, UodDataset)


def test_tuning_starts_from_the_recipe_and_every_trial_runs(quick):
    YOLO("uod-fish.pt").tune(iterations=2, label_smoothing=0.125, **quick)
    [log] = Path(quick["project"]).rglob("tune_results.ndjson")
    trials = list(map(json.loads, log.read_text().splitlines()))
    recipe = YOLO("uod-fish.pt").model.yaml["recipe"]
    for name in ("lr0", "weight_decay", "box", "copy_paste"):
        assert trials[0]["hyperparameters"][name] == recipe[name]
    assert len(trials) == 2 and not any(trial.get("failed_datasets") for trial in trials)
    assert not {"mixup", "shear", "mosaic"} & set(trials[1]["hyperparameters"])
    assert YOLO(log.parent / "weights/last.pt").model.yaml["label_smoothing"] == 0.125


def test_sonar_trains_from_a_colour_model_and_the_run_says_what_is_frozen(train, data, log):
    data.write_text(data.read_text() + "channels: 1\n")
    first = next(YOLO("uod-fish.pt").model.parameters())[:, :3].sum(1, keepdim=True)
    model = train("uod-fish.pt", freeze=10).model
    assert torch.allclose(next(model.parameters()), first, rtol=2e-3, atol=1e-4)
    assert "freezes the layers 0 (TimmBackbone), 5 (LightFPN). freeze=5 is the backbone alone" in log.text
    with pytest.raises(UodError, match="images of 1 channels cannot be used with crop="):
        train("uod-fish.pt", crop=0.75)


def test_two_processes_train_one_model(yolo, slim, quick, words, tmp_path):
    done = yolo("train", f"model={slim}", "device=cpu,cpu", "label_smoothing=0.2", *words(quick), cwd=tmp_path)
    assert "--nproc_per_node 2" in done.output
    model = YOLO(tmp_path / "runs/train/weights/last.pt").model
    assert model.yaml["label_smoothing"] == 0.2
    assert model.model[0].bn.running_mean.any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"label_smoothing": 1.5}, "label_smoothing=1.5: must be a number from 0 to 1"),
        ({"label_smoothing": "0,1"}, "must be a number"),
        ({"lr_steps": 30}, "list of epochs"),
        ({"epochs": "many"}, "must be an int"),
        ({"restore": "weiner"}, "unknown method 'weiner'"),
        ({"restore": "wiener:k=99"}, "k must be from 0 to 8"),
        ({"data": "nowhere.yaml"}, "nowhere.yaml: no such dataset"),
        ({"data": "brackish.yaml"}, "says where to get the data"),
    ],
)
def test_a_wrong_option_is_named(arguments, cause, train, slim):
    with pytest.raises(UodError, match=cause):
        train(slim, **arguments)


@pytest.mark.parametrize(
    ("word", "cause"),
    [("label_smothing=0.1", "did you mean label_smoothing"), ("restore", "needs a value"), ("imgsz=abc", "imgsz=abc")],
)
def test_the_command_fails_in_one_line(word, cause, yolo, tmp_path):
    done = yolo("train", "model=yolo-uod.yaml", word, cwd=tmp_path, ok=False)
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(("name", "classes"), [("aquarium", 7), ("deepfish", 1)])
def test_real_data_trains_as_it_comes(name, classes, train, slim, shared):
    model = train(slim, data=str(shared / name / "data.yaml"), fraction=[24, 8])
    assert len(model.names) == classes
    assert model.trainer.loss.isfinite()


def test_a_runs_own_args_yaml_repeats_it(yolo, slim, quick, words, same_weights, tmp_path):
    first, again = tmp_path / "runs/train", tmp_path / "Łeba_沖縄"
    yolo("train", f"model={slim}", "label_smoothing=0.3", "restore=stretch", *words(quick), cwd=tmp_path)
    western = {"PYTHONIOENCODING": "cp1252"}  # as in a log on Windows
    done = yolo("train", f"cfg={first / 'args.yaml'}", f"save_dir={again}", cwd=tmp_path, env=western)
    assert "Traceback" not in done.output
    assert same_weights(first / "weights/last.pt", again / "weights/last.pt")


def test_a_recipe_lies_beside_its_model_and_travels_in_the_checkpoint(train, slim):
    recipe = slim.with_name("mine.yaml")
    recipe.write_text("optimizer: SGD\nlr0: 0.123\n")
    slim.write_text(slim.read_text().replace("cfg/recipes/underwater.yaml", "mine.yaml"))
    last = train(slim).trainer.last
    recipe.unlink()
    assert train(last).trainer.args.lr0 == 0.123
