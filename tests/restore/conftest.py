import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def scene():
    def draw(height=96, width=128, seed=0):
        """Blotches and edges under a green cast."""
        rng = np.random.default_rng(seed)
        blotches = cv2.resize(rng.random((12, 12, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
        tiles = cv2.resize(rng.random((9, 7)), (width, height), interpolation=cv2.INTER_NEAREST)[..., None]
        return ((90, 110, 30) + 40 * blotches + 50 * tiles).astype(np.uint8)

    return draw
