"""What the page is told about the species, the results, a recording, one moment of it, and the log."""

from __future__ import annotations

import itertools

import numpy as np

from uod_plugin.review.cards import NAMED, NO_NAME, OPEN
from uod_plugin.review.grid import Json, suggestion_of
from uod_plugin.review.session import Session
from uod_plugin.survey import edits
from uod_plugin.survey.effort import remarks_on
from uod_plugin.survey.names import species_key
from uod_plugin.survey.snapshots import clearest
from uod_plugin.survey.timeline import Timeline

MOST_DOUBTFUL, MOST_DECISIONS = 30, 50
NUMBER_KEYS = 10


def species(session: Session) -> Json:
    """A short list in its own order. Otherwise those in use come first, in the order of their first use."""
    cards, known = session.cards, session.known_names()
    named = np.flatnonzero(cards["state"] == NAMED)
    codes, firsts, sizes = np.unique(cards["name"][named], return_index=True, return_counts=True)
    used = {
        species_key(session.codes.names[code]): (cards[named[at]], int(size))
        for code, at, size in zip(codes, firsts, sizes)
    }
    of_model = session.survey.species if len(set(session.survey.species)) > 1 else ()
    keys = [key for key in session.history.spellings if key in used]
    listed = []
    offered = list(map(species_key, [*session.listed, *of_model]))
    for key in dict.fromkeys(offered + keys if len(offered) <= NUMBER_KEYS else keys + offered):
        card, size = used.get(key, (None, 0))
        name = known[key] if card is None else session.codes.names[card["name"]]
        example = None if card is None else {"recording": int(card["recording"]), "crop": str(card["id"])}
        common = session.listed.get(known[key], "")
        has_key = size > 0 or len(offered) <= NUMBER_KEYS
        listed.append({"name": name, "common": common, "animals": size, "example": example, "hasKey": has_key})
    return listed


def summary(session: Session, place: int) -> Json:
    """The figures of `maxn.csv`, and for each the frame to look at."""
    sheet = session.sheets[place]
    if sheet.summary is None:
        review = session.review(place)
        counts, times = review.counts, review.scan.samples["time_s"]
        peaks = [
            {
                "name": tally.species,
                "maxn": tally.maxn,
                "time": None if tally.peak is None else float(times[tally.peak]),
                "mean": tally.mean_count,
                "sample": (sample := clearest(counts, tally, review.confirmed)),
                "isReviewed": tally.is_reviewed,
                "isConfirmed": sample is None or sample in review.confirmed,
            }
            for tally in counts.tallies
            if tally.maxn
        ]
        likeliest = next(iter(review.scan.shown.values()), None)
        to_check = [one["sample"] for one in peaks if not one["isConfirmed"]]
        sheet.summary = {
            "peaks": peaks,
            "likeliest": likeliest,
            "toCheck": sorted(set(to_check)) if peaks or review.confirmed or likeliest is None else [likeliest],
            "hasCounts": bool(counts.tallies),
            "remarks": remarks_on(review.scan, review.recording.within(session.survey.settings)),
        }
    return sheet.summary


def recording(session: Session, place: int) -> Json:
    review = session.review(place)
    scan, timeline = review.scan, Timeline(review.scan)
    doubtful = (scan.tracks == 0) & (scan.boxes[:, 4] >= session.survey.settings.threshold / 2)
    typed = [
        {"classId": class_id, "counts": one.counts, "text": str(one), "overruled": str(one.overruled or "")}
        for class_id, one in review.typed.items()
    ]
    return {
        **summary(session, place),
        "length": timeline.length,
        "starts": scan.samples["frame" if scan.is_photos else "time_s"].round(4).tolist(),
        "fps": max(file.fps for file in scan.accounts) or 1,
        "bars": {one.species: timeline.bars(one.series) for one in review.counts.tallies if one.series is not None},
        "doubtful": timeline.bars(np.bincount(scan.sample_of[doubtful], minlength=len(scan.samples))),
        "losses": timeline.losses(review.recording.within(session.survey.settings)),
        "masks": review.masks,
        "typed": typed,
    }


def frame(session: Session, place: int, sample: int) -> Json:
    """A sample's boxes. One that a typed count has cut, or that lies in a mask, does not count."""
    review, cards, names = session.review(place), session.sheets[place].cards, session.codes.names
    scan, counted = review.scan, review.counts.animals.boxes
    counted, boxes = counted[counted["sample"] == sample], review.boxes[review.boxes["sample"] == sample]
    cards = cards[np.searchsorted(cards["track"], boxes["track"])]
    shown = []
    for box, card, suggestion in zip(boxes, cards, suggestion_of(cards).tolist()):
        track, name = int(box["track"]), None if card["name"] == NO_NAME else names[card["name"]]
        verdict, samples = review.verdicts.get(track), review.boxes["sample"][review.boxes["track"] == track]
        shown.append(
            {
                "animal": review.key_of(track),
                "xyxy": box["xyxy"].astype(float).round(1).tolist(),
                "name": name,
                "verdict": session.history.spelt(verdict.name) if verdict else None,
                "suggestion": None if suggestion == NO_NAME else names[suggestion],
                "isOpen": bool(card["state"] == OPEN),
                "counts": track in counted["track"],
                "span": [int(samples.min()), int(samples.max())],
            }
        )
    doubtful = review.doubtful(sample, session.survey.settings.threshold / 2)[:MOST_DOUBTFUL]
    number, _, width, height, _ = scan.samples[sample].tolist()
    sums = np.bincount(counted["species"], counted["number"]).astype(int).tolist()
    return {
        "sample": sample,
        "frame": number,
        "size": [width, height],
        "file": scan.account_of(sample).video,
        "boxes": shown,
        "doubtful": scan.boxes[doubtful, :4].astype(float).round(1).tolist(),
        "counts": {name: number for name, number in zip(review.counts.animals.names, sums) if number},
        "isConfirmed": sample in review.confirmed,
    }


def decisions(session: Session) -> Json:
    """The latest, in words. `undoing` is the decision to undo if this one is to stand again."""
    history = session.history
    latest = itertools.islice((one for one in reversed(history.decisions.values()) if one.edits), MOST_DECISIONS)
    return [
        {
            "id": one.id,
            "who": one.who,
            "time": one.time_ms,
            "text": in_words(one),
            "undoing": history.undone.get(one.id),
        }
        for one in latest
    ]


_DEEDS = {
    "add": "added a box",
    "move": "moved a box",
    "remove": "removed a box",
    "split": "split a track",
    "mask": "changed a mask",
    "confirm": "confirmed a frame",
    "count": "changed a typed count",
}


def in_words(decision: edits.Decision) -> str:
    animals: dict[str, int] = {}
    for edit in decision.edits:
        if isinstance(edit, (edits.Name, edits.Reject)):
            name = getattr(edit, "name", edits.REJECTED)
            animals[name] = animals.get(name, 0) + len(edit.animals)
    deeds = [_DEEDS[op] for op in dict.fromkeys(edit.op for edit in decision.edits) if op in _DEEDS]
    deeds += [f"named {number} {name}" if name else f"rejected {number}" for name, number in animals.items()]
    recordings = {edit.recording for edit in decision.edits}
    text = ", ".join(deeds) + " in " + (min(recordings) if len(recordings) == 1 else f"{len(recordings)} recordings")
    return text[0].upper() + text[1:]
