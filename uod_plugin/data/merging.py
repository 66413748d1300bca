"""The groups that a split keeps whole: clips, merged wherever the pixels tie them together."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Collection, Iterator, Mapping, NamedTuple

import numpy as np

from uod_plugin.data import naming
from uod_plugin.data.frame_record import Origin
from uod_plugin.data.leakage import Evidence, numbered
from uod_plugin.data.similarity import connected, pairs_within

_FAINT = 0.22  # a similarity that unrelated images seldom reach, but a frame that a fish has blocked still does
_MAY_RESEMBLE, _RESEMBLE = -0.2, -0.1
_MOST_SCENES = 1000  # that are compared by their colours
_MANY_GROUPS = 10


class Grouping(NamedTuple):
    evidence: Evidence  # with the clips that the groups rest on
    groups: np.ndarray  # each image's, numbered from 0
    note: str = ""
    is_last_resort: bool = False


def groupings(evidence: Evidence, classes: Collection[str]) -> Iterator[Grouping]:
    """The safest grouping, and then those to fall back on if it leaves too little for some part."""
    views_of: dict[str, Counter[int]] = defaultdict(Counter)
    numbers = defaultdict(list)
    for origin, view in zip(evidence.origins, evidence.near.views.tolist()):
        if not origin.is_known and origin.number is not None:
            views_of[origin.clip][view] += 1
            numbers[origin.clip].append(origin.number)
    lengths = {clip: sum(counts.values()) for clip, counts in views_of.items()}
    mixed = {clip for clip, counts in views_of.items() if max(counts.values()) < 0.9 * lengths[clip]}

    # A counter over the whole dataset, or over the photos of one class, reads as a clip.
    class_names, counters = {name.lower() for name in classes}, set()
    for clip in mixed:
        are_unlike = len(views_of[clip]) > lengths[clip] / 2
        is_sampled = are_unlike and np.median(np.diff(sorted(numbers[clip]))) > 2  # from a camera on the move
        is_class = are_unlike and clip.rpartition("/")[2].lower() in class_names
        if is_class or (lengths[clip] > 0.9 * len(evidence.images) and not is_sampled):
            counters.add(clip)
    named = _cut(evidence, counters, views_of)
    by_detail = _merged(named, True, np.inf)
    are_many = by_detail.groups.max() >= _MANY_GROUPS  # sites, and not a few dives in pieces
    for least in (_MAY_RESEMBLE, _RESEMBLE):
        by_colour = _merged(named, True, least)
        # Many sites in water of one colour would all go to train, and leave only the odd ones to be scored.
        grown = np.bincount(by_colour.groups).max() - np.bincount(by_detail.groups).max()
        if not are_many or grown < 0.25 * len(evidence.images):
            yield by_colour
    if are_many:
        yield by_detail

    # Folders of a hundred frames each read as clips too, and tie together the views that they cut across.
    clips_in = Counter(view for counts in views_of.values() for view in counts)
    batches = {clip for clip in mixed if any(clips_in[view] > 1 for view in views_of[clip])}
    are_batches = len(batches) > 0.1 * len(views_of) or bool(batches and evidence.is_piece.mean() > 0.5)
    if are_batches:
        note = "the names give clips that each show several views, so the pixels alone grouped them"
        yield _merged(_cut(evidence, mixed, views_of), True, _MAY_RESEMBLE)._replace(note=note, is_last_resort=True)

    by_name = _merged(named, False, _RESEMBLE)
    scenes, groups = named.scenes[named.is_guessed].tolist(), by_name.groups[named.is_guessed].tolist()
    if len(set(zip(scenes, groups))) > len(set(scenes)):
        note = "clips that show the same view were told apart by their names; if one dive has several, use --by"
        by_name = by_name._replace(note=note, is_last_resort=are_batches or by_name.groups.max() < _MANY_GROUPS)
    yield by_name


def _cut(evidence: Evidence, clips: Collection[str], views_of: Mapping[str, Counter[int]]) -> Evidence:
    """The evidence once each of `clips` is cut into its views."""
    origins = [
        Origin(f"{origin.clip}~{view}", origin.number if views_of[origin.clip][view] > 1 else None)
        if origin.clip in clips and not origin.is_known
        else origin
        for origin, view in zip(evidence.origins, evidence.near.views.tolist())
    ]
    cut = np.array([new is not old for new, old in zip(origins, evidence.origins)])
    return Evidence(evidence.images, origins, evidence.near, cut) if clips else evidence


def _merged(evidence: Evidence, cautious: bool, least_resemblance: float) -> Grouping:
    """Pieces of clips stay with their view.

    With `cautious`, every clip that only a name gives is taken for a piece, and a camera's day stays together.
    """
    near, count = evidence.near, len(evidence.images)
    dated = np.flatnonzero(evidence.days * cautious)
    names = [naming.parse(naming.without_export_tail(evidence.images[at].stem)) for at in dated.tolist()]
    cameras = [(name.clip, evidence.days[at]) if name.unit == "time of day" else at for at, name in zip(dated, names)]
    undated_lone = evidence.is_lone & (evidence.days == 0)
    strays = undated_lone[:, None] & (near.similarity[:, :1] >= _FAINT)
    pieces = np.isin(evidence.scenes, evidence.scenes[evidence.is_guessed]) if cautious else evidence.is_piece
    groups = connected(
        count,
        pairs_within(evidence.clips),
        pairs_within(np.where(pieces, evidence.scenes, -1 - np.arange(count))),
        dated[pairs_within(numbered(cameras))],
        _resembling(evidence, np.flatnonzero(pieces & evidence.may_be_piece), least_resemblance),
        near.pairs(strays),
        near.panned[:, undated_lone[near.panned].all(axis=0)],
        near.pairs(evidence.duplicates | evidence.runs_on),
    )
    return Grouping(evidence, groups)


def _resembling(evidence: Evidence, pieces: np.ndarray, least: float) -> np.ndarray:
    """(2, m) pairs of the images at `pieces` whose scenes resemble each other. Photos of one seabed are left alone."""
    _, firsts, sizes = np.unique(evidence.scenes[pieces], return_index=True, return_counts=True)
    if least == np.inf or sizes[sizes > 1].sum() <= len(pieces) / 2:
        return np.zeros((2, 0), int)
    chosen = pieces[firsts[np.argsort(-sizes, kind="stable")[:_MOST_SCENES]]]
    resemblance, days = evidence.near.resemblance(evidence.scenes, evidence.scenes[chosen]), evidence.days[chosen]
    return chosen[np.array(np.nonzero((resemblance >= least) & (days[:, None] == days)))]
