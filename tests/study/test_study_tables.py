"""The tables, from stored results whose figures are chosen here."""

import dataclasses

import pytest
import yaml

from uod_plugin.study.formats import Figure, Table, as_csv, as_latex, as_markdown
from uod_plugin.study.running import run_study
from uod_plugin.study.store import Result, write_json


@pytest.fixture
def tabled(here):
    def run(scores, labels, **fields):
        """`scores(run)` gives a run's pooled val and test mAP50, or None if it has not finished."""
        models = [{"label": label, "model": "tiny.yaml", "options": {"epochs": n}} for n, label in enumerate(labels, 1)]
        (here / "study.yaml").write_text(yaml.safe_dump({"data": "reef/data.yaml", "models": models, **fields}))
        for run in filter(scores, run_study("study.yaml", "out", train=False).runs):
            parts = {
                part: {
                    "all": {"all": {"map50": ap, "labels": 2}, "fish": {"map50": ap / 2}, "crab": {"map50": None}},
                    "mean": {"all": {"map50": 1 - ap, "labels": 2}},
                }
                for part, ap in zip(("val", "test"), scores(run))
            }
            result = Result(parts, [], [], [1.0], 120, 60, 416, 5_886_000, 3_420_000_000, "a machine", "a version")
            write_json(run.job.result_file, dataclasses.asdict(result))
        run_study("study.yaml", "out", train=False)
        return here / "out"

    return run


def test_three_splits_ranked_as_in_the_paper_give_its_p(tabled, table):
    ap = {"YOLOv4-tiny": 0.7738, "YOLOv5s": 0.8305, "YOLOv5m": 0.8434, "YOLO-UOD": 0.8788}
    splits = {f"D{seed}": {"by": "frame", "ratio": [2, 1, 1], "seed": seed} for seed in (1, 2, 3)}
    out = tabled(lambda run: (0.5, ap[run.label]), ap, splits=splits)
    [friedman] = table(out, "friedman")
    assert [friedman[key] for key in ("blocks are", "part", "blocks", "chi-squared")] == ["splits", "test", "3", "9.0"]
    [pair] = [row for row in table(out, "nemenyi") if row["verdict"] == "they differ"]
    assert (pair["model"], pair["against"]) == ("YOLO-UOD", "YOLOv4-tiny")
    assert all("0.02296" in (out / file).read_text() for file in ("report.md", "tables/nemenyi.tex"))
    cost = table(out, "cost")[0]
    assert float(cost["MiB"]) == pytest.approx(22.45, abs=0.01)
    assert [cost[key] for key in ("G multiply-adds", "training min", "training CPU min")] == ["3.42", "2.0", "1.0"]


def test_the_choice_goes_by_val_and_a_partial_study_says_so(tabled, table):
    val = {"a": [0.50, 0.52], "b": [0.46, 0.52], "c": [0.10, 0.11], "d": [0.3]}

    def scores(run):
        return [(ap, 1 - ap) for ap in val[run.label]][run.job.seed] if run.job.seed < len(val[run.label]) else None

    out = tabled(scores, val, seeds=[0, 1])
    rows = table(out, "accuracy")
    assert [row["choice"] for row in rows] == ["best so far", "within noise", "", "too few seeds to tell"]
    assert [row["seeds"] for row in rows] == ["2 of 2"] * 3 + ["1 of 2"]
    assert [rows[0][key] for key in ("val mAP50", "val mAP50 sd", "test mAP50")] == ["0.51", "0.014142", "0.49"]
    assert (table(out, "classes")[0]["fish"], table(out, "classes")[0]["crab"]) == ("0.255", "")
    [friedman] = table(out, "friedman")
    assert (friedman["blocks"], friedman["verdict"]) == ("1", "too few blocks to tell: 3 are needed")
    assert "Missing: d, split given, seed 1" in (out / "report.md").read_text()
    assert "Incomplete: 1 of 8 runs" in (out / "tables" / "accuracy.tex").read_text()


def test_intervals_are_of_each_mean_and_of_its_gain_over_the_first_model(tabled, table):
    """By hand: each mean's standard error is 0.01/√3, and t is 4.303 for 2 degrees of freedom and 2.776 for 4."""
    val = {"a": [0.49, 0.50, 0.51], "b": [0.54, 0.55, 0.56], "c": [0.4]}
    out = tabled(lambda run: val[run.label][run.job.seed :][:1] * 2, val, seeds=[0, 1, 2])
    assert [row["part"] for row in table(out, "intervals")] == ["val"] * 3 + ["test"] * 3
    assert (out / "tables" / "intervals.md").read_text().splitlines()[4:7] == [
        "| given | val | a | 3 | 0.500 | 0.475 | 0.525 |  |  |  |  |",
        "| given | val | b | 3 | 0.550 | 0.525 | 0.575 | a | +0.050 | +0.027 | +0.073 |",
        "| given | val | c | 1 | 0.400 |  |  | a | -0.100 |  |  |",
    ]


def test_four_models_in_one_order_on_two_seeds_differ_but_no_pair_does(tabled, table):
    ap = {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.4}
    out = tabled(lambda run: (0.5, ap[run.label]), ap, seeds=[0, 1])
    [friedman] = table(out, "friedman")
    assert float(friedman["shuffled p"]) == pytest.approx(1 / 24, abs=0.005)  # one of the 4! orders repeats the first
    assert friedman["verdict"] == "the models differ, but 3 blocks are needed to tell which"
    assert {row["verdict"] for row in table(out, "nemenyi")} == {"too few blocks"}


def test_with_groups_the_choice_goes_by_their_mean(tabled, table):
    out = tabled(lambda run: (0.9, 0.9) if run.label == "a" else (0.2, 0.2), "ab", by="clip")
    assert table(out, "accuracy")[1]["choice"] == "best"


def test_a_label_stays_text_in_each_format():
    table = Table("t", "50% & more", ["model", "AP"], [["=A1 | <b>[x](y) \\input{z}_", Figure(0.5, ".2f", 0.25)]])
    assert "| =A1 \\| \\<b\\>\\[x\\](y) \\\\input{z}\\_ | 0.50 ± 0.25 |" in as_markdown(table)
    assert r"\caption{50\% \& more}" in as_latex(table)
    assert r"\textbackslash{}input\{z\}\_ & 0.50 $\pm$ 0.25 \\" in as_latex(table)
    assert as_csv(table).splitlines() == ["model,AP,AP sd", "'=A1 | <b>[x](y) \\input{z}_,0.5,0.25"]
