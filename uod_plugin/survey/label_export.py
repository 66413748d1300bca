"""The frames that the model was least sure of, as a dataset whose labels a person can correct."""

from __future__ import annotations

import heapq
from collections import defaultdict
from pathlib import Path
from typing import Iterator

import numpy as np

from uod_plugin.common.files import atomic_folder, with_ending
from uod_plugin.common.progress import watched
from uod_plugin.data.clips import FOLDER_MARK
from uod_plugin.data.frame_record import Origin, write_record
from uod_plugin.data.layout import make_folders, write_labels, write_yaml
from uod_plugin.survey.crops import jpeg
from uod_plugin.survey.folder import Survey, file_name
from uod_plugin.survey.footage import Pictures
from uod_plugin.survey.scan import Scan

APART_S = 1.0  # closer frames teach the same thing


def export_for_labelling(survey: Survey, frames: int, folder: Path) -> int:
    """Write up to `frames` images, model-labelled with the boxes that counted, and return how many there were."""
    ranked = (
        (uncertainty / (1 + rank), place, sample)  # so that one murky recording does not fill the set
        for place, scan in enumerate(survey.scans())
        for rank, (uncertainty, sample) in zip(range(frames), _by_uncertainty(scan, survey.settings.threshold))
    )
    chosen = defaultdict(list)
    for _, place, sample in heapq.nlargest(frames, ranked):
        chosen[place].append(sample)
    if chosen:
        with atomic_folder(folder) as draft:
            make_folders(draft, ["train"])
            write_yaml(draft, survey.species, ["train"])
            origins = {}
            for place in watched(sorted(chosen), "Cutting frames", len(chosen)):
                origins.update(_cut(survey, place, chosen[place], draft))
            write_record(draft, origins)
    return sum(map(len, chosen.values()))


def _by_uncertainty(scan: Scan, conf: float) -> Iterator[tuple[float, int]]:
    """A box is most uncertain at the threshold, or if it scored well and no other frame confirmed it."""
    scores = scan.boxes[:, 4].astype(float)
    per_box = np.where(scan.tracks > 0, (1 - scores) / max(1 - conf, 1e-6), np.minimum(scores / conf, 1))
    totals = np.bincount(scan.sample_of, per_box**2, len(scan.samples))
    while totals.any():
        sample = int(totals.argmax())
        yield float(totals[sample]), sample
        totals[np.abs(scan.samples["time_s"] - scan.samples["time_s"][sample]) < APART_S] = 0


def _cut(survey: Survey, place: int, samples: list[int], folder: Path) -> dict[Path, Origin]:
    recording = survey.recordings[place]
    recording.require_unchanged()
    scan = survey.scan(recording)
    assert scan is not None
    origins = {}
    with Pictures(recording, scan.accounts) as pictures:
        for sample in sorted(samples):
            frame, time_s, width, height, _ = scan.samples[sample].tolist()
            name = with_ending(file_name(recording.name).replace("/", FOLDER_MARK), f"_f{frame:06d}.jpg")
            image = folder / "images" / "train" / name
            image.write_bytes(jpeg(pictures.at(time_s, frame).to_image(), 95))
            origins[image] = Origin(recording.name, frame, time_s, is_known=True)
            rows = (scan.sample_of == sample) & (scan.tracks > 0)
            corners = scan.boxes[rows, :4] / np.tile((width, height), 2)
            write_labels(folder, "train", name, list(zip(scan.classes[rows], map(tuple, corners))))
    return origins
