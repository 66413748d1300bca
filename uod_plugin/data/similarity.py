"""Leakage that only the pixels show. Similarity is the correlation of two fingerprints, at most 1."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Sequence

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

SAME_VIEW = 0.9  # frames of different sites stay under 0.5, and different photos of one tank under 0.9
COPY = 0.998
_AS_NEAR = 1.5


class Match(NamedTuple):
    similarity: float
    held_out: int
    other: int


@dataclass(frozen=True)
class PixelLeak:
    """`same_view` counts held-out pictures that have another split's background without being near-duplicates."""

    near_duplicates: tuple[Match, ...]
    same_view: int


def _vectors(fingerprints: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the pictures that have a fingerprint, and those as rows."""
    positions = np.flatnonzero([bool(fingerprint) for fingerprint in fingerprints])
    return positions, np.frombuffer(b"".join(fingerprints), np.float16).reshape(-1, 256).astype(np.float32)


def _nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and similarities of each query's nearest points. A bounded search of k-d trees keeps the time linear."""
    cv2.setRNGSeed(0)
    index = cv2.flann.Index(points, {"algorithm": 1, "trees": 4})
    rows, squared = index.knnSearch(queries, min(count, len(points)), params={"checks": 128})
    return rows, 1 - squared / 2


def pixel_leak(other: Sequence[bytes], held_out: Sequence[bytes]) -> PixelLeak:
    """Find the held-out pictures that nearly repeat one of another split, the closest first.

    A fixed camera makes all its frames alike, also on other days. So a picture is a near-duplicate only if it is a
    copy, or if the other split has a picture about as near to it as any in its own.
    """
    (other_at, other_vectors), (held_at, held_vectors) = _vectors(other), _vectors(held_out)
    if not len(other_at) or not len(held_at):
        return PixelLeak((), 0)
    rows, across = (column[:, 0] for column in _nearest(other_vectors, held_vectors, 1))
    within = _nearest(held_vectors, held_vectors, 2)[1][:, 1] if len(held_at) > 1 else np.zeros(1)
    same_view = across >= SAME_VIEW
    near = same_view & ((across >= COPY) | (1 - across <= _AS_NEAR**2 * (1 - within)))
    matches = (Match(float(across[at]), int(held_at[at]), int(other_at[rows[at]])) for at in np.flatnonzero(near))
    return PixelLeak(tuple(sorted(matches, reverse=True)), int((same_view & ~near).sum()))


def view_groups(fingerprints: Sequence[bytes]) -> list[int]:
    """A number for each picture, shared by those that a chain of pictures of the same view connects."""
    positions, vectors = _vectors(fingerprints)
    group, members = np.arange(len(vectors)), np.arange(len(vectors))
    # A picture's few nearest may all lie in one still spell of a clip, so go on with one picture of each group.
    while len(members) > 1:
        rows, similarity = _nearest(vectors[members], vectors[members], 10)
        query, rank = np.nonzero(similarity >= SAME_VIEW)
        links = coo_matrix((np.ones(len(query)), (query, rows[query, rank])), shape=(len(members),) * 2)
        count, joined = connected_components(links, directed=False)
        if count == len(members):
            break
        group, members = joined[group], members[np.unique(joined, return_index=True)[1]]
    numbers = np.arange(len(fingerprints)) + len(vectors)
    numbers[positions] = group
    return numbers.tolist()
