"""The frames that the model was least sure of, as a dataset whose labels a person can correct."""

from __future__ import annotations

import heapq
import itertools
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
from uod_plugin.survey.history import History
from uod_plugin.survey.review import DRAWN, Review

APART_S = 1.0  # closer frames teach the same thing
DECIDED = 0.1  # the uncertainty of a box on which a person has decided
AGAIN = 0.25  # of its weight is left to an animal, or a spot, each time that a frame with it is chosen
SPOTS = 32  # along each side of the image


def export_for_labelling(survey: Survey, history: History, frames: int, folder: Path) -> int:
    """Write up to `frames` images, labelled with the boxes and names that count, and return how many there were."""
    ranked, names = [], dict.fromkeys(survey.species)
    for place, (recording, scan) in enumerate(zip(survey.recordings, survey.scans(snapshots=False))):
        review = Review(survey, recording, scan, history)
        names.update(dict.fromkeys(review.standing.names))
        best = itertools.islice(_by_uncertainty(review, survey.settings.threshold), frames)
        # Divided, so that one murky recording does not fill the set.
        ranked += [(uncertainty / (1 + rank), place, sample) for rank, (uncertainty, sample) in enumerate(best)]
        ranked = heapq.nlargest(frames, ranked)
    chosen = defaultdict(list)
    for _, place, sample in ranked:
        chosen[place].append(sample)
    if chosen:
        with atomic_folder(folder) as draft:
            make_folders(draft, ["train"])
            write_yaml(draft, list(names), ["train"])
            origins = {}
            for place in watched(sorted(chosen), "Cutting frames", len(chosen)):
                origins.update(_cut(survey, history, place, chosen[place], list(names), draft))
            write_record(draft, origins)
    return sum(map(len, chosen.values()))


def _by_uncertainty(review: Review, conf: float) -> Iterator[tuple[float, int]]:
    """A box is most uncertain at the threshold, or if it scored well and no other frame confirmed it.

    A second box on one animal adds nothing, and one that a person had to draw adds most.
    """
    scan, boxes = review.scan, review.boxes
    own = np.where(review.standing.is_open[boxes["track"]], (1 - boxes["score"]) / max(1 - conf, 1e-6), DECIDED)
    own[review.rows == DRAWN] = 1
    rows = np.flatnonzero(scan.tracks == 0)
    rows = rows[~np.isin(scan.sample_of[rows], list(review.confirmed))]
    sizes = np.column_stack((scan.samples["width"], scan.samples["height"]))[scan.sample_of[rows]]
    spots = (SPOTS * scan.boxes[rows, :2] / sizes).astype(int).clip(0, SPOTS - 1) @ (1, SPOTS)
    samples, groups = np.append(boxes["sample"], scan.sample_of[rows]), np.append(boxes["track"], -1 - spots)
    weights = np.append(own, np.minimum(scan.boxes[rows, 4] / conf, 1)) ** 2
    times, sifted = scan.samples["time_s"], set()
    while weights.any():
        totals = np.bincount(samples, weights)
        sample = int(totals.argmax())
        if sample not in sifted:  # only now, as few frames ever get this far
            sifted.add(sample)
            here = np.flatnonzero(scan.sample_of[rows] == sample)
            weights[len(boxes) + here[~np.isin(rows[here], review.doubtful(sample, 0))]] = 0
            continue
        yield float(totals[sample]), sample
        weights[np.isin(groups, groups[samples == sample])] *= AGAIN
        weights[np.abs(times[samples] - times[sample]) < APART_S] = 0


def _cut(
    survey: Survey, history: History, place: int, samples: list[int], names: list[str], folder: Path
) -> dict[Path, Origin]:
    recording = survey.recordings[place]
    recording.require_unchanged()
    scan = survey.scan(recording)
    assert scan is not None
    animals, origins = Review(survey, recording, scan, history).counts.animals, {}
    with Pictures(recording, scan.accounts) as pictures:
        for sample in sorted(samples):
            frame, time_s, width, height, _ = scan.samples[sample].tolist()
            name = with_ending(file_name(recording.name).replace("/", FOLDER_MARK), f"_f{frame:06d}.jpg")
            image = folder / "images" / "train" / name
            image.write_bytes(jpeg(pictures.at(time_s, frame).to_image(), 95))
            origins[image] = Origin(recording.name, frame, time_s, is_known=True)
            boxes = animals.boxes[(animals.boxes["sample"] == sample) & ~np.isnan(animals.boxes["xyxy"][:, 0])]
            classes = [names.index(animals.names[species]) for species in boxes["species"]]
            corners = boxes["xyxy"] / np.tile((width, height), 2)
            write_labels(folder, "train", name, list(zip(classes, map(tuple, corners))))
    return origins
