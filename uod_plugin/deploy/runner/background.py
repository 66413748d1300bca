"""The background estimator. In a Jetson folder, its own file takes the place of this one."""

from uod_plugin.motion.background import CHANNELS, LOOK_AHEAD, MAX_LOOK_AHEAD, Estimator, stacked

__all__ = ["CHANNELS", "LOOK_AHEAD", "MAX_LOOK_AHEAD", "Estimator", "stacked"]
