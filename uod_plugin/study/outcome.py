"""Where a study stands: its runs, and what is known of each."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Mapping, Sequence, cast

from uod_plugin.evaluate.metrics import ALL, MEAN
from uod_plugin.study.spec import Study
from uod_plugin.study.store import Result

if TYPE_CHECKING:
    from uod_plugin.study.plan import Run


@dataclass(frozen=True)
class Speeds:
    """Milliseconds an image for each label, all timed side by side on `machine`."""

    machine: str = ""
    image_ms: Mapping[str, float] = field(default_factory=dict)


@dataclass
class Outcome:
    """`results` and `failures` go by a run's `job.training`."""

    study: Study
    runs: Sequence[Run]
    results: dict[str, Result]
    notes: Sequence[str] = ()
    failures: dict[str, str] = field(default_factory=dict)
    speeds: Speeds = field(default_factory=Speeds)

    @property
    def missing(self) -> list[Run]:
        return [run for run in self.runs if run.job.training not in self.results]

    def by_split(self) -> dict[str, dict[str, dict[int, Result]]]:
        """Every split and label, with the result of each seed that has one."""
        splits: dict[str, dict[str, dict[int, Result]]] = {}
        for run in self.runs:
            seeds = splits.setdefault(run.split, {}).setdefault(run.label, {})
            if run.job.training in self.results:
                seeds[run.job.seed] = self.results[run.job.training]
        return splits

    def headline(self, result: Result, part: str) -> float:
        """The figure that models are chosen and ranked by. Every part has boxes, so it is always defined."""
        return cast(float, result.scores[part][MEAN if self.study.by else ALL][ALL][self.study.metric])


def figure(result: Result, part: str, group: str, class_name: str, metric: str) -> float | None:
    return result.scores.get(part, {}).get(group, {}).get(class_name, {}).get(metric)
