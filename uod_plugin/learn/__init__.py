"""`uod learn`: tuning a trained detector on a few labelled frames, without losing what it knew."""

MODEL = "uod-fish.pt"
STEPS = 3600
