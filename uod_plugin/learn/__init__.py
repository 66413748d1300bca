"""`uod learn`: tuning a trained detector on a few labelled frames, without losing what it knew."""

STEPS = 2800
