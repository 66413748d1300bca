"""Everything that may happen to a crop before it is packed, in order."""

from __future__ import annotations

import functools
import random

from uod_plugin.augment.backgrounds import kept_still, with_made_up_background
from uod_plugin.augment.distractors import with_debris, with_flicker, with_marine_snow
from uod_plugin.augment.pasting import Groups, with_pasted
from uod_plugin.augment.scene import Scene
from uod_plugin.augment.water import in_grey, in_other_water

# Shares of crops: of clips, of photos for a motion model, of those with pasting, and of those with `water`.
KEPT_STILL, MADE_UP_BACKGROUND, FLICKER, MARINE_SNOW, GREY = 0.05, 0.35, 0.2, 0.08, 0.1


def varied(scene: Scene, cutouts: Groups, *, pasting: float, water: float, as_video: bool, disguise: bool) -> Scene:
    """`pasting` and `water` are shares of crops. With `as_video`, a photo may get a made-up background."""
    pasting = pasting if cutouts else 0
    for share, change in (
        (KEPT_STILL, kept_still),
        (MADE_UP_BACKGROUND * as_video, with_made_up_background),
        (pasting, with_debris),
        (pasting, functools.partial(with_pasted, cutouts=cutouts, disguise=disguise)),
        (pasting * FLICKER, with_flicker),
        (pasting * MARINE_SNOW, with_marine_snow),
        (water, in_other_water),
        (water * GREY, in_grey),
    ):
        if random.random() < share:
            scene = change(scene)
    return scene
