"""The linear assignment problem, by shortest augmenting paths (Jonker and Volgenant, 1987). A board has no SciPy."""

from typing import List, Tuple

import numpy as np


def assign(cost: np.ndarray, allowed: np.ndarray, unpaired: float = 1e6) -> List[Tuple[int, int]]:
    """The cheapest `allowed` pairs of a row and a column, where a row without one costs `unpaired`.

    By default that is far above any cost, so as many pairs are made as can be.
    """
    rows, columns = np.flatnonzero(allowed.any(1)), np.flatnonzero(allowed.any(0))
    # Each row also has a column of its own, which stands for no partner.
    spare = np.where(np.eye(len(rows), dtype=bool), unpaired, np.inf)
    table = np.hstack((np.where(allowed, cost, np.inf)[np.ix_(rows, columns)], spare))
    price, owner, chosen = np.zeros(table.shape[1]), np.full(table.shape[1], -1), np.full(len(rows), -1)
    for start in range(len(rows)):
        distance, via, done = table[start] - price, np.full(len(price), start), np.zeros(len(price), bool)
        column = distance.argmin()
        while owner[column] >= 0:
            done[column], row = True, owner[column]
            onward = table[row] - price + (distance[column] - table[row, column] + price[column])
            nearer = (onward < distance) & ~done
            distance[nearer], via[nearer] = onward[nearer], row
            column = np.where(done, np.inf, distance).argmin()
        price[done] += distance[done] - distance[column]
        while column >= 0:
            row = owner[column] = via[column]
            column, chosen[row] = chosen[row], column
    return [(int(row), int(columns[column])) for row, column in zip(rows, chosen) if column < len(columns)]
