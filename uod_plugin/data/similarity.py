"""Which images show the same view, and which nearly repeat each other, by their pixels alone.

Similarity is the correlation of two fingerprints, at most 1.
"""

from __future__ import annotations

from functools import cached_property
from itertools import product
from typing import Iterator, Sequence

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

SAME_VIEW = 0.35  # in DeepFish, two sites stay under 0.2, and every clip holds together at 0.4
COPY = 0.99
_SIDE = 32
_NEIGHBOURS = 8
_EXACT = 6000  # up to so many images, all pairs are compared
_BLOCK = 512  # images that are compared with each other at a time, on average, in a larger dataset
_BLOCKS_AN_IMAGE = 4
_PAN = 5  # cells of the fingerprint
_MOST_PANNED = 1000


def fingerprint(thumbnail: np.ndarray) -> bytes:
    """An RGB image's detail as int8, and then its colours at 4 × 4.

    The detail leaves out the lighting, in which unrelated underwater images are alike.
    """
    colours = cv2.resize(thumbnail, (4, 4), interpolation=cv2.INTER_AREA).astype(np.uint8).tobytes()
    inner = _without_bars(_without_bars(cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)).T).T
    small = cv2.resize(inner, (_SIDE + 2, _SIDE + 2), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 1.2, borderType=cv2.BORDER_REPLICATE))[1:-1, 1:-1]
    detail = detail - detail.mean(axis=1, keepdims=True)  # a horizon or a caption bar
    detail -= detail.mean(axis=0)
    size = np.abs(detail).ravel()
    # Clipped, so that a large fish or a burnt-in clock does not outweigh the faint scene around it.
    limit = 1.5 * np.partition(size, size.size // 2)[size.size // 2] + 0.1
    return (detail * (127 / limit)).clip(-127, 127).astype(np.int8).tobytes() + colours if size.max() > 0.5 else b""


def _without_bars(thumbnail: np.ndarray) -> np.ndarray:
    """Cut a letterbox from the top and bottom, so that an export still matches its original."""
    rows = np.flatnonzero((thumbnail.max(axis=1) > 4) & (thumbnail.min(axis=1) < 251))
    if len(rows) < 16 or rows[0] == 0 or rows[-1] == len(thumbnail) - 1:
        return thumbnail
    return thumbnail[rows[0] + 1 : rows[-1]]


class Neighbours:
    """Each image's nearest others, the nearest first: `index`, `similarity` and `is_duplicate` are (n, 8).

    `views` numbers the images, with one number for those that a chain of images of the same view connects.
    """

    def __init__(self, fingerprints: Sequence[bytes]) -> None:
        count = len(fingerprints)
        # In an order of their own, so that the result does not depend on names or on the split.
        order = np.array(sorted(filter(fingerprints.__getitem__, range(count)), key=fingerprints.__getitem__), int)
        rows = np.frombuffer(b"".join(fingerprints[at] for at in order), np.int8).reshape(-1, _SIDE**2 + 48)
        self._order, self._detail, self._colours = order, rows[:, : _SIDE**2], rows[:, _SIDE**2 :].view(np.uint8)
        index, similarity, views = _search(self._detail)
        self.index = np.repeat(np.arange(count)[:, None], _NEIGHBOURS, axis=1)
        self.similarity = np.zeros(self.index.shape, np.float32)
        self.views = np.arange(count) + count
        self.index[order], self.similarity[order], self.views[order] = order[index], similarity, views

        # A fixed camera makes all its images alike, also on other days. Frames from one moment stand out from that:
        # they are much nearer to each other than to the rest of the view.
        same_view, distance = self.similarity >= SAME_VIEW, 1 - self.similarity
        usual = (distance * same_view).max(axis=1, initial=0)
        stands_out = distance <= 0.5 * np.minimum(usual[:, None], usual[self.index])
        self.is_duplicate = (self.similarity >= COPY) | (same_view & stands_out)

    def pairs(self, chosen: np.ndarray) -> np.ndarray:
        """(2, m) positions of the images and of their neighbours, where `chosen`, (n, 8) or (n, 1), is true."""
        rows, ranks = np.nonzero(chosen)
        return np.stack((rows, self.index[rows, ranks]))

    @cached_property
    def panned(self) -> np.ndarray:
        """(2, m) pairs that match once one is shifted, sought among the images that have no close neighbour."""
        rows = np.flatnonzero(self.similarity[self._order, 1] < 0.7)[:_MOST_PANNED]
        unit = _unit_rows(self._detail[rows])
        padded = np.pad(unit.reshape(-1, _SIDE, _SIDE), ((0, 0), (0, _PAN), (_PAN, _PAN)))
        alike = np.zeros((len(rows), len(rows)), bool)
        for y, x in product(range(_PAN + 1), range(2 * _PAN + 1)):
            alike |= padded[:, y : y + _SIDE, x : x + _SIDE].reshape(unit.shape) @ unit.T >= 0.5
        return self._order[rows[np.array(np.nonzero(alike))]]

    def resemblance(self, labels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """(k, k) for the k `chosen` labels: the similarity of their images' mean detail, less their colours' distance.

        Waving weed can change all the detail of one dive, but it leaves the colours. DeepFish's sites stay under -0.22.
        """
        own = labels[self._order]
        means = []
        for label in chosen:
            rows = np.flatnonzero(own == label)[:_BLOCK]
            means.append(np.hstack((self._detail[rows], self._colours[rows])).sum(axis=0) / max(len(rows), 1))
        detail, colours = np.split(np.array(means), [_SIDE**2], axis=1)
        grey = colours.reshape(-1, 16, 3).mean(axis=2).repeat(3, axis=1)
        colours = 1.5 * (colours - grey) + 0.5 * grey  # a cloud changes brightness more than hue
        return _unit_rows(detail) @ _unit_rows(detail).T - cdist(colours, colours) / (50 * 48**0.5)


def connected(count: int, *pairs: np.ndarray) -> np.ndarray:
    """A number for each of `count` things, shared by those that a chain of the (2, m) `pairs` joins."""
    ends = np.hstack((np.zeros((2, 0), int), *pairs))
    return connected_components(coo_matrix((np.ones(ends.shape[1], bool), tuple(ends)), (count, count)), False)[1]


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    rows = vectors.astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-6
    return rows


def _search(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions and similarities of each vector's nearest others, and its view."""
    count = len(vectors)
    index = np.repeat(np.arange(count)[:, None], _NEIGHBOURS, axis=1)
    similarity = np.zeros(index.shape, np.float32)
    links = []
    for block in _blocks(vectors):
        unit, views = _unit_rows(vectors[block]), np.arange(len(block))
        for start in range(0, len(block), _BLOCK):
            rows = block[start : start + _BLOCK]
            table = unit[start : start + _BLOCK] @ unit.T
            np.fill_diagonal(table[:, start:], 0)
            own, other = np.nonzero((table >= SAME_VIEW) & (views[start : start + _BLOCK, None] != views))
            views = connected(len(block), np.stack((views[start + own], views[other])))[views]
            best = np.argpartition(table, -min(_NEIGHBOURS, len(block)), axis=1)[:, -_NEIGHBOURS:]
            is_new = (block[best][:, :, None] != index[rows][:, None]).all(axis=2)
            scores = np.hstack((similarity[rows], np.take_along_axis(table, best, 1) * is_new))
            kept = np.argsort(-scores, axis=1, kind="stable")[:, :_NEIGHBOURS]
            index[rows] = np.take_along_axis(np.hstack((index[rows], block[best])), kept, 1)
            similarity[rows] = np.take_along_axis(scores, kept, 1)
        links.append(block[pairs_within(views)])
    views = connected(count, *links)
    firsts = np.unique(views, return_index=True)[1]
    if count > _EXACT and len(firsts) < count / 2:  # blocks may have cut a view, so compare one image of each piece
        views = _search(vectors[firsts])[2][views]
    return index, similarity, views


def _blocks(vectors: np.ndarray) -> Iterator[np.ndarray]:
    """Positions to compare with each other. In a large dataset, each image joins the few pivots most like it."""
    count = len(vectors)
    if count <= _EXACT:
        yield np.arange(count)
        return
    pivots = _unit_rows(vectors[np.random.default_rng(0).choice(count, _BLOCKS_AN_IMAGE * count // _BLOCK, False)]).T
    tables = (vectors[start : start + _BLOCK].astype(np.float32) @ pivots for start in range(0, count, _BLOCK))
    chosen = np.vstack([np.argpartition(table, -_BLOCKS_AN_IMAGE)[:, -_BLOCKS_AN_IMAGE:].copy() for table in tables])
    members = np.argsort(chosen, axis=None, kind="stable") // _BLOCKS_AN_IMAGE
    for block in np.split(members, np.cumsum(np.bincount(chosen.ravel()))[:-1]):
        yield from np.array_split(block, len(block) // _EXACT + 1)


def pairs_within(labels: np.ndarray) -> np.ndarray:
    """(2, n) pairs that join each position to the first with its label."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.stack((np.arange(len(labels)), firsts[inverse]))
