"""The tables of accuracy and cost."""

from __future__ import annotations

from statistics import fmean
from typing import Collection, Iterator, Mapping

from uod_plugin.evaluate.metrics import ALL, MEAN
from uod_plugin.study.formats import Cell, Figure, Table, over_seeds
from uod_plugin.study.outcome import Outcome, figure
from uod_plugin.study.statistics import LEVEL, interval, still_learning, welch_p
from uod_plugin.study.store import Result

AP = {"map50": "mAP50", "map50_95": "mAP50-95"}
_FIGURES = {**AP, "precision": "precision", "recall": "recall", "mean_iou": "IoU", "mdr": "MDR", "tda": "TDA"}
_PARTS = ("val", "test")
_SPREAD = "Mean ± standard deviation over the seeds."


def headline_name(outcome: Outcome) -> str:
    return AP[outcome.study.metric] + (", mean of groups" if outcome.study.by else "")


def accuracy(outcome: Outcome) -> Table:
    study, columns = outcome.study, {}
    tested = any("test" in run.job.parts for run in outcome.runs)
    for part in _PARTS if tested else _PARTS[:1]:
        columns.update({f"{part} {title}": (part, ALL, ALL, metric) for metric, title in AP.items()})
        if study.by:
            columns[f"{part} {headline_name(outcome)}"] = (part, MEAN, ALL, study.metric)
    rows: list[list[Cell]] = []
    for split, labels in outcome.by_split().items():
        choices = _choice(outcome, labels)
        for label, seeds in labels.items():
            figures = [over_seeds(figure(one, *place) for one in seeds.values()) for place in columns.values()]
            learning = sum(still_learning(one.val_curve, one.loss_curve) for one in seeds.values())
            done, rising = f"{len(seeds)} of {len(study.seeds)}", f"{learning} of {len(seeds)}" if seeds else None
            rows.append([split, label, done, *figures, rising, choices.get(label)])
    caption = (
        f"Accuracy of the {study.checkpoint} checkpoint. {_SPREAD} The choice goes by val {headline_name(outcome)}."
    )
    return Table("accuracy", caption, ["split", "model", "seeds", *columns, "not converged", "choice"], rows)


def _choice(outcome: Outcome, labels: Mapping[str, Mapping[int, Result]]) -> dict[str, str]:
    """The best on val, and those that the noise between seeds does not tell from it. Test has no say."""
    found = {label: [outcome.headline(one, "val") for one in seeds.values()] for label, seeds in labels.items()}
    figures = {label: mean for label, mean in zip(found, map(over_seeds, found.values())) if mean}
    if len(figures) < 2:
        return {}
    best = max(figures, key=lambda label: figures[label].value)
    choices = {}
    for label in figures.keys() - {best}:
        if figures[label].value == figures[best].value:
            choices[label] = "tied"
        elif min(len(found[best]), len(found[label])) < 2:
            choices[label] = "too few seeds to tell"
        elif welch_p(found[best], found[label]) >= LEVEL:
            choices[label] = "within noise"
    complete = all(len(seeds) == len(outcome.study.seeds) for seeds in labels.values())
    return {**choices, best: "best" if complete else "best so far"}


def _scored(outcome: Outcome) -> Iterator[tuple[str, str, str, Collection[Result]]]:
    for split, labels in outcome.by_split().items():
        for part in _PARTS:
            for label, seeds in labels.items():
                if any(part in one.scores for one in seeds.values()):
                    yield split, part, label, seeds.values()


def intervals(outcome: Outcome) -> Table:
    def cells(value: float, ends: tuple[float, float] | None, style: str) -> list[Cell]:
        return [None if number is None else Figure(number, style) for number in (value, *(ends or (None, None)))]

    rows: list[list[Cell]] = []
    firsts = {split: next(iter(labels.items())) for split, labels in outcome.by_split().items()}
    for split, part, label, seeds in _scored(outcome):
        first, first_seeds = firsts[split]
        own, base = ([outcome.headline(one, part) for one in runs] for runs in (seeds, first_seeds.values()))
        gain: list[Cell] = [None] * 4
        if base and label != first:
            gain = [first, *cells(fmean(own) - fmean(base), interval(own, base), "+.3f")]
        rows.append([split, part, label, len(own), *cells(fmean(own), interval(own), ".3f"), *gain])
    caption = (
        f"The {headline_name(outcome)}, and its gain over the first model, with {1 - LEVEL:.0%} intervals. "
        "They cover the luck of training, and not the choice of images."
    )
    header = ["split", "part", "model", "seeds", "mean", "from", "to", "against", "gain", "gain from", "gain to"]
    return Table("intervals", caption, header, rows)


def classes(outcome: Outcome) -> Table:
    metric = outcome.study.metric
    names = list({name: None for one in outcome.results.values() for name in one.scores["val"][ALL] if name != ALL})
    rows = [
        [split, part, label, *(over_seeds(figure(one, part, ALL, name, metric) for one in seeds) for name in names)]
        for split, part, label, seeds in _scored(outcome)
    ]
    caption = f"{AP[metric][1:]} of each class. {_SPREAD} A class with no labels has none."
    return Table("classes", caption, ["split", "part", "model", *names], rows)


def groups(outcome: Outcome) -> Table:
    rows: dict[tuple[str, str, str], list[list[Cell]]] = {}
    for split, part, label, seeds in _scored(outcome):
        for group, of_class in next(iter(seeds)).scores[part].items():
            figures = [over_seeds(figure(one, part, group, ALL, metric) for one in seeds) for metric in _FIGURES]
            row = [split, part, group, label, int(of_class[ALL]["labels"] or 0), *figures]
            rows.setdefault((split, part, group), []).append(row)
    caption = f"Accuracy in each group. {_SPREAD} All but AP count boxes from a score of {outcome.study.conf:g}."
    header = ["split", "part", "group", "model", "labels", *_FIGURES.values()]
    return Table("groups", caption, header, [row for together in rows.values() for row in together])


def cost(outcome: Outcome) -> Table:
    rows: list[list[Cell]] = []
    for split, labels in outcome.by_split().items():
        for label, seeds in ((label, list(seeds.values())) for label, seeds in labels.items() if seeds):
            first, image_ms = seeds[0], outcome.speeds.image_ms.get(label)
            size = [Figure(first.parameters / 1e6, ".2f"), Figure(first.parameters * 4 / 2**20, ".1f")]
            speed = [Figure(image_ms, ".1f"), Figure(1000 / image_ms, ".1f")] if image_ms else [None, None]
            training = [
                Figure(sum(len(one.loss_curve) for one in seeds) / len(seeds), ".4g"),
                over_seeds((one.wall_s / 60 for one in seeds), ".1f"),
                over_seeds((one.cpu_s / 60 for one in seeds), ".1f"),
            ]
            rows.append([split, label, first.imgsz, *size, Figure(first.multiply_adds / 1e9, ".2f"), *speed, *training])
    trained_on = "; ".join(sorted({one.machine for one in outcome.results.values()}))
    timed = f"Timed side by side on: {outcome.speeds.machine}." if outcome.speeds.machine else "Speed is not yet timed."
    header = ["split", "model", "px", "M parameters", "MiB", "G multiply-adds", "ms an image", "FPS", "epochs"]
    caption = f"Size, speed and training time. {timed} Trained on: {trained_on or 'nothing yet'}."
    return Table("cost", caption, [*header, "training min", "training CPU min"], rows)


def runs(outcome: Outcome) -> Table:
    rows: list[list[Cell]] = []
    for run in outcome.runs:
        result = outcome.results.get(run.job.training)
        state = "finished" if result else "failed" if run.job.training in outcome.failures else "missing"
        figures = [Figure(outcome.headline(result, p)) if result and p in result.scores else None for p in _PARTS]
        rows.append([run.split, run.label, run.job.seed, state, *figures, f"runs/{run.job.folder.name}"])
    header = ["split", "model", "seed", "state", "val", "test", "folder"]
    return Table("runs", f"Each run, with its {headline_name(outcome)}.", header, rows)
