"""A reviewed survey as the input of `learn`."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import numpy as np

from uod_plugin.augment.scene import IGNORED
from uod_plugin.common.errors import UodError
from uod_plugin.infer.tracking import PAUSE_S
from uod_plugin.learn.frames import Labelled, LabelledFrame
from uod_plugin.models.loading import find_model, model_digest
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.footage import Account, Pictures
from uod_plugin.survey.history import History
from uod_plugin.survey.portraits import portraits
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.review import DRAWN, Review

APART_S = 1.0  # closer frames teach the same thing
UNCONFIRMED = 0.5  # the weight of a frame's background, where nobody has said that it hides no animal
AROUND_S = np.linspace(-9, 4.5, 11)  # the span of a background at the usual frame rates


@dataclass(frozen=True)
class _Source:
    """One frame of the footage."""

    recording: Recording
    accounts: tuple[Account, ...]
    time_s: float
    frame: int
    around_s: tuple[float, ...]

    def read(self) -> np.ndarray:
        with Pictures(self.recording, self.accounts) as pictures:
            return pictures.at(self.time_s, self.frame).to_image()

    def neighbours(self) -> Iterator[np.ndarray]:
        with Pictures(self.recording, self.accounts) as pictures:
            for time_s in self.around_s:
                with suppress(UodError):
                    yield pictures.at(time_s).to_image()


def model_of(survey: Survey) -> Path:
    """The weights that made the survey."""
    with suppress(UodError):
        if model_digest(file := find_model(survey.model)) == survey.sha256:
            return file
    raise UodError(f"{survey.folder}: was counted with a {survey.model} that is not here; give --model to start from")


def from_survey(survey: Survey) -> Labelled:
    """Named animals are labels, and rejected boxes background. Any other box, however faint, is neither."""
    folder = survey.folder
    history, frames, unconfirmed = History(survey), [], 0
    names: dict[str, int] = {}
    for recording in survey.recordings:
        review = Review(survey, recording, survey.finished_scan(recording, snapshots=False), history)
        for sample in _reviewed_samples(review, survey) if review.has_decisions else ():
            frames.append(_labelled(review, sample, names))
            unconfirmed += sample not in review.confirmed
    if not names:
        raise UodError(f"{folder}: has no named animals; name some with `uod review {folder}`")
    note = (
        f"{unconfirmed} of the {len(frames)} frames were not confirmed in the player, so an animal in them that "
        "has not even a faint box was taken for background, at half weight"
    )
    return Labelled(str(folder), list(names), frames, notes=[note] if unconfirmed else [])


def _reviewed_samples(review: Review, survey: Survey) -> list[int]:
    """Those that a person has looked at: confirmed frames first, then edited ones, then each decided animal's crop."""
    chosen = portraits(review, survey.crops(review.recording))
    decided = chosen["sample"][~review.standing.is_open[chosen["track"]]]
    edited = review.boxes["sample"][review.rows == DRAWN]
    times, kept = review.scan.samples["time_s"], sorted(review.confirmed)
    for sample in dict.fromkeys([*edited.tolist(), *decided.tolist()]):
        if sample not in kept and (review.scan.is_photos or not (np.abs(times[kept] - times[sample]) < APART_S).any()):
            kept.append(sample)
    return sorted(kept)


def _labelled(review: Review, sample: int, names: dict[str, int]) -> LabelledFrame:
    scan, standing, boxes = review.scan, review.standing, review.boxes[review.boxes["sample"] == sample]
    boxes = boxes[standing.is_named[boxes["track"]] | standing.is_open[boxes["track"]]]
    classes = [
        names.setdefault(standing.names[standing.species[track]], len(names))
        if standing.is_named[track] and track not in review.points
        else IGNORED
        for track in boxes["track"].tolist()
    ]
    faint = scan.boxes[[] if sample in review.confirmed else review.doubtful(sample, 0), :4]
    frame, time_s, width, height, _ = scan.samples[sample].tolist()
    times = scan.samples["time_s"]
    is_time_lapse = scan.is_photos or len(times) < 2 or np.median(np.diff(times)) > PAUSE_S
    around = np.unique(np.searchsorted(times, time_s + AROUND_S).clip(max=len(times) - 1))
    source = _Source(review.recording, scan.accounts, time_s, frame, () if is_time_lapse else tuple(times[around]))
    xyxy = np.vstack((boxes["xyxy"], faint)) / np.tile((width, height), 2)
    negatives = 1 if sample in review.confirmed else UNCONFIRMED
    classes += [IGNORED] * len(faint)
    return LabelledFrame(source.read, xyxy, np.array(classes, int), scan.recording, source.neighbours, negatives)
