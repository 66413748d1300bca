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
from uod_plugin.study import fingerprints, first_release, option_checks, training
from uod_plugin.study.datasets import Data
from uod_plugin.study.spec import Study, Variant
from uod_plugin.study.store import Job
from uod_plugin.train.pretrained import CSP_TINY, load_csp_tiny


@dataclass(frozen=True)
class Setup:
    """A variant that has been checked."""

    variant: Variant
    model: str
    options: Mapping[str, Any]
    request: str  # as in `Job`
    identity: tuple[Any, ...]  # what names its runs, beside their data and seed
    has_old_defaults: bool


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


def check_models(study: Study, *, trains_here: bool, is_old: bool) -> list[Setup]:
    """`is_old` says that version 0.1.0 began the folder."""
    setups = []
    open_model = functools.lru_cache(maxsize=1)(training.open_model)  # the points of a grid follow each other
    for variant in study.variants:
        with blamed_on(study, f"the model {quoted(variant.label)}"):
            model = _locate(study.file, Path(variant.model))
            options = option_checks.settled(variant.options, trains_here=trains_here, is_old=is_old)
            if options.get("val") is False and study.checkpoint == "best":
                raise UodError("with val=false no epoch is known to be the best; set `checkpoint: last`")
            option_checks.check_fit(open_model(model), options, trains_here=trains_here)
        setups.append(_setup(variant, model, open_model(model), options, is_old))
    return setups


def _setup(variant: Variant, model: str, yolo: Any, options: dict[str, Any], is_old: bool) -> Setup:
    contents = recorded = training.contents_of(yolo)
    packaged = options.get("pretrained", True) is True and not yolo.ckpt and load_csp_tiny(yolo.model) > 0
    named = {**options, "pretrained": str(CSP_TINY)} if packaged and not is_old else options
    if is_old and not yolo.ckpt and "recipe" in contents:
        recorded = {**contents, "recipe": first_release.as_recorded(contents["recipe"])}
        options = first_release.to_train_with(options, contents["recipe"])
    if is_old and packaged:
        options = {**options, "pretrained": False}
    request, identity = fingerprints.of_request(contents, options), fingerprints.with_digests(recorded, named)
    return Setup(variant, model, options, request, identity, has_old_defaults=recorded != contents)


def _locate(study: Path, model: Path) -> str:
    """As for any file of a study, but a YAML's name may carry a scale."""
    for place in ((study.parent / model).absolute(), model.absolute()):
        if place.is_file() or (place.suffix == ".yaml" and model_yaml(place)):
            return str(place)
    return str(model)


def runs_of(study: Study, setups: Sequence[Setup], splits: Sequence[Data], out: Path) -> list[Run]:
    """Seed by seed and split by split, so that a study that is cut short has whole comparisons."""
    runs: dict[str, Run] = {}
    for seed in study.seeds:
        for data in splits:
            for setup in (setup for setup in setups if setup.variant.entry in data.entries):
                job = Job(
                    out=str(out),
                    cwd=str(Path.cwd()),
                    model=setup.model,
                    options=setup.options,
                    data=str(data.file),
                    parts=data.parts,
                    seed=seed,
                    checkpoint=study.checkpoint,
                    by=study.by,
                    conf=study.conf,
                    name=f"{re.sub(r'[^A-Za-z0-9_-]+', '-', Path(setup.model).stem)[:60]}-seed{seed}",
                    training=fingerprints.of_values(*setup.identity, data.parts["train"], data.parts["val"], seed),
                    scoring=fingerprints.of_values(data.parts, data.groups, study.checkpoint, study.conf),
                    request=setup.request,
                )
                run = Run(setup.variant.label, data.name, job)
                if runs.setdefault(job.training, run) is not run:
                    raise UodError(f"{study.file}: ({runs[job.training]}) and ({run}) are the very same run")
    return list(runs.values())
