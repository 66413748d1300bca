"""Whether a split leaks: by the clips that its images come from, and by their pixels."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from uod_plugin.data import naming
from uod_plugin.data.clips import origins_of
from uod_plugin.data.frame_record import Origin
from uod_plugin.data.inspection import inspect_all
from uod_plugin.data.similarity import COPY, SAME_VIEW, Neighbours

_DOUBTFUL = 0.3  # of a view's clips: with more that look like pieces of one, the names are not trusted there
_MIXED = 2 / 3  # of the nearest neighbours that a random split would put on the other side
_ALIKE = 0.5  # the least similarity of a near-duplicate in a view that was split at random
_NEXT_FRAME = 2  # times the distance from a frame to the nearest of its own clip
_SHORT = 8  # images in a clip
_FEWEST_READ, _MOST_READ = 400, 2000  # images, for a warning


@dataclass(frozen=True)
class NameLeak:
    """How the images of a held-out split relate to those of another."""

    clips: tuple[str, ...]
    in_shared_clips: int
    neighbours: tuple[tuple[int, int], ...]  # (held-out, other) positions of frames that are at most one apart


def name_leak(other: Sequence[Origin], held_out: Sequence[Origin]) -> NameLeak:
    """Compare two splits' frames, which must come from one call of `origins_of`."""
    position = {(clip, number): index for index, (clip, number, *_) in enumerate(other) if number is not None}
    clips = {clip for clip, _ in position}
    shared, neighbours = [], []
    for index, (clip, number, *_) in enumerate(held_out):
        if number is not None and clip in clips:
            shared.append(clip)
            near = [(clip, number + step) for step in (0, -1, 1)]
            neighbours += [(index, position[frame]) for frame in near if frame in position][:1]
    return NameLeak(tuple(sorted(set(shared))), len(shared), tuple(neighbours))


class Match(NamedTuple):
    similarity: float
    held_out: int
    other: int


def numbered(labels: Sequence[object] | np.ndarray) -> np.ndarray:
    """Equal labels as equal numbers, from 0."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], int)


class Evidence:
    """What a dataset's clips and pixels say together. Each array has a row for each image.

    `days` are YYYYMMDD or 0, `scenes` numbers each view on each day, and `duplicates` marks the neighbours that are
    near-duplicates, and `runs_on` those that continue another name's clip. `unnamed` marks images whose names are known
    to give no true clip.
    """

    def __init__(
        self, images: Sequence[Path], origins: Sequence[Origin], near: Neighbours, unnamed: np.ndarray | bool = False
    ) -> None:
        self.images, self.origins, self.near = images, origins, near
        self.clips = numbered([origin.clip for origin in origins])
        self.is_guessed = np.array([not origin.is_known for origin in origins])
        frames = np.unique(numbered([origin[:2] for origin in origins]), return_index=True)[1]
        self.is_lone = self.is_guessed & (np.bincount(self.clips[frames])[self.clips] == 1) | unnamed
        stems = [image.stem for image in images]
        untimed = np.array([origin.time_s is None for origin in origins])
        time_digits = untimed * list(map(naming.digits_of_possible_time, stems))

        days = np.array([naming.day_in(f"{o.clip.rpartition('/')[2]} {stem}") for o, stem in zip(origins, stems)])
        self.days = days = days * (_mean(days > 0, near.views) > 0.5)  # a random name may happen to hold a date
        self.scenes = numbered(near.views * 10**8 + days)
        self._same_day = (days[:, None] == days[near.index]) | (days[:, None] * days[near.index] == 0)
        self.duplicates = near.is_duplicate & (self._same_day | (near.similarity >= COPY))
        self.runs_on = self._runs_on()
        self.is_piece = self._pieces(time_digits)
        self.may_be_piece = self.is_piece | (self.is_guessed & (time_digits > 0))

    def _runs_on(self) -> np.ndarray:
        """Where one clip's last frame and another's first are about as alike as each is to its own clip's frames."""
        near, clips = self.near, self.clips
        order = np.lexsort((np.array([origin.number or 0 for origin in self.origins], float), clips))
        ends = np.zeros(len(clips), int)
        ends[order] = np.diff(clips[order], n=2, prepend=-1, append=clips.max() + 1)  # -1 for a first, 1 for a last
        ends *= self.is_guessed
        is_own, distance = clips[near.index] == clips[:, None], 1 - near.similarity
        step = np.where(is_own, distance, 1).min(axis=1)
        is_near = (near.similarity >= SAME_VIEW) & (
            distance <= _NEXT_FRAME * np.minimum(step[:, None], step[near.index])
        )
        return is_near & ~is_own & self._same_day & (ends[:, None] * ends[near.index] < 0)

    def _pieces(self, time_digits: np.ndarray) -> np.ndarray:
        """The images whose clip looks like a piece of the true one, as when a name ends in minutes and seconds."""
        near, clips, scenes = self.near, self.clips, self.scenes
        elsewhere = (clips[near.index] != clips[:, None]) & (near.similarity >= SAME_VIEW) & self._same_day
        repeats = np.isin(clips, clips[near.pairs(elsewhere & self.duplicates | self.runs_on)])
        leans = np.isin(clips, clips[near.pairs(elsewhere[:, :1])])  # one of its images is most like another clip's
        interleaved = _mean(elsewhere[:, 0], scenes) > 0.5
        suspect = self.is_lone | repeats | (time_digits == 2) | (leans & ((time_digits > 0) | interleaved))

        firsts = np.unique(scenes * len(clips) + clips, return_index=True)[1]  # of each clip in each scene
        doubted = np.bincount(scenes[firsts], suspect[firsts]) > _DOUBTFUL * np.bincount(scenes[firsts])
        return self.is_guessed & doubted[scenes] & (suspect | (time_digits > 0) | (np.bincount(clips)[clips] < _SHORT))

    def near_duplicates(self, held_out: np.ndarray, other: np.ndarray) -> list[Match]:
        """The held-out images that nearly repeat one of another split, the closest first. Both are masks.

        Frames that lie further apart do not stand out one by one. But where clips are unknown and a view's images are
        as near to the other split as to their own, that view was split at random, and they count too.
        """
        near = self.near
        ours, theirs = held_out & self.is_piece, other & ~held_out
        alike = (near.similarity >= _ALIKE) & self._same_day & ours[:, None] & (held_out | other)[near.index]
        crosses = theirs[np.take_along_axis(near.index, alike.argmax(axis=1)[:, None], 1)[:, 0]]
        judged = alike.any(axis=1)
        sizes = [np.bincount(self.scenes, side)[self.scenes] for side in (theirs, held_out | other)]
        by_chance = sizes[0] / np.maximum(sizes[1] - 1, 1)
        is_mixed = _mean(crosses * judged, self.scenes) >= _MIXED * _mean(by_chance * judged, self.scenes)

        found = (self.duplicates | (alike & is_mixed[:, None])) & held_out[:, None] & theirs[near.index]
        pairs, similarity = near.pairs(found), near.similarity[found]
        back = self.duplicates & theirs[:, None] & held_out[near.index]  # its own split may crowd out its neighbours
        matches = zip(np.r_[similarity, near.similarity[back]].tolist(), *np.c_[pairs, near.pairs(back)[::-1]].tolist())
        return sorted({match[1]: Match(*match) for match in sorted(matches)}.values(), reverse=True)


def _mean(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each position, the mean of the values that have its label."""
    return np.bincount(labels, values)[labels] / np.bincount(labels)[labels]


def leak_warning(train: Sequence[Path], val: Sequence[Path]) -> str | None:
    """One line if val leaks from train, else None. In a large dataset, only some clips' pixels are read."""
    advice = "so val scores will be too high; see `uod data check` and `uod data split`"
    repeated = len(set(train) & set(val))
    if repeated:
        return f"the split leaks: {repeated:,} of {len(val):,} val images are also in train, {advice}"
    images = [*train, *val]
    origins = origins_of(images)
    leak = name_leak(origins[: len(train)], origins[len(train) :])
    if leak.clips:
        return (
            f"the split leaks: {leak.in_shared_clips:,} of {len(val):,} val images come from clips that are also in "
            f"train (such as {leak.clips[0]!r}), {advice}"
        )

    def shuffled(at: int) -> tuple[int, str, int]:
        """Keeps clips whole, and draws namesakes from both sides, since one may be a copy of the other."""
        clip, number = origins[at][:2]
        name = images[at].name if number is None else clip
        return zlib.crc32(name.encode(errors="replace")), name, number or 0

    budget = min(max(len(images) // 4, _FEWEST_READ), _MOST_READ)
    read = sorted(range(len(train), len(images)), key=shuffled)[: max(budget // 4, budget - len(train))]
    checked = len(read)
    read += sorted(range(len(train)), key=shuffled)[: budget - checked]
    sample = [images[at] for at in read]
    near = Neighbours([info.fingerprint for info in inspect_all(sample)])
    is_val = np.arange(len(read)) < checked
    matches = Evidence(sample, [origins[at] for at in read], near).near_duplicates(is_val, ~is_val)
    if not matches:
        return None
    return (
        f"the split leaks: {len(matches):,} of the {checked:,} val images that were compared have a near-duplicate in "
        f"train (such as {sample[matches[0].held_out].name!r} in {sample[matches[0].other].name!r}), {advice}"
    )
