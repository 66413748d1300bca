"""From a study to its runs. Whatever can be found wrong without training is found here."""

from __future__ import annotations

import functools
import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted
from uod_plugin.integration.lookup import model_yaml
from uod_plugin.study import fingerprints, option_checks, training
from uod_plugin.study.datasets import Data
from uod_plugin.study.spec import Study, Variant
from uod_plugin.study.store import Job
from uod_plugin.train.pretrained import CSP_TINY, load_csp_tiny


@dataclass(frozen=True)
class Setup:
    """A variant that has been checked. `contents` is what `training.contents_of` gives."""

    variant: Variant
    model: str
    contents: Any
    options: Mapping[str, Any]
    takes_packaged_start: bool


@dataclass(frozen=True)
class Run:
    label: str
    split: str
    job: Job

    def __str__(self) -> str:
        return f"{self.label}, split {self.split}, seed {self.job.seed}"


@contextmanager
def blamed_on(study: Study, what: str) -> Iterator[None]:
    try:
        yield
    except (UodError, OSError) as error:
        raise UodError(f"{study.file}: {what}: {error}") from None


def check_models(study: Study, *, trains_here: bool) -> list[Setup]:
    setups = []
    open_model = functools.lru_cache(maxsize=1)(training.open_model)  # the points of a grid follow each other
    for variant in study.variants:
        with blamed_on(study, f"the model {quoted(variant.label)}"):
            model = _locate(study.file, Path(variant.model))
            options = option_checks.settled(variant.options, trains_here=trains_here)
            if options.get("val") is False and study.checkpoint == "best":
                raise UodError("with val=false no epoch is known to be the best; set `checkpoint: last`")
            option_checks.check_fit(open_model(model), options, trains_here=trains_here)
        yolo = open_model(model)
        packaged = options.get("pretrained", True) is True and not yolo.ckpt and load_csp_tiny(yolo.model) > 0
        setups.append(Setup(variant, model, training.contents_of(yolo), options, packaged))
    return setups


def _locate(study: Path, model: Path) -> str:
    """As for any file of a study, but a YAML's name may carry a scale."""
    for place in ((study.parent / model).absolute(), model.absolute()):
        if place.is_file() or (place.suffix == ".yaml" and model_yaml(place)):
            return str(place)
    return str(model)


def runs_of(
    study: Study, setups: Sequence[Setup], splits: Sequence[Data], out: Path, *, packaged_start: bool
) -> list[Run]:
    """Seed by seed and split by split, so that a study that is cut short has whole comparisons."""
    runs: dict[str, Run] = {}
    for seed in study.seeds:
        for data in splits:
            for setup in (setup for setup in setups if setup.variant.entry in data.entries):
                options = named = setup.options
                if setup.takes_packaged_start and packaged_start:
                    named = {**options, "pretrained": str(CSP_TINY)}
                elif setup.takes_packaged_start:  # or one table would hold runs from two starts
                    options = {**options, "pretrained": False}
                job = Job(
                    out=str(out),
                    cwd=str(Path.cwd()),
                    model=setup.model,
                    options=options,
                    data=str(data.file),
                    parts=data.parts,
                    seed=seed,
                    checkpoint=study.checkpoint,
                    by=study.by,
                    conf=study.conf,
                    name=f"{re.sub(r'[^A-Za-z0-9_-]+', '-', Path(setup.model).stem)[:60]}-seed{seed}",
                    training=fingerprints.of_training(setup.contents, named, data.parts, seed),
                    scoring=fingerprints.of_values(data.parts, data.groups, study.checkpoint, study.conf),
                )
                run = Run(setup.variant.label, data.name, job)
                if runs.setdefault(job.training, run) is not run:
                    raise UodError(f"{study.file}: ({runs[job.training]}) and ({run}) are the very same run")
    return list(runs.values())
