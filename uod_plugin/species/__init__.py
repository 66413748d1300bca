"""Species from a few examples: features of crops, a classifier on those, and the folder that holds the examples."""

from uod_plugin.species.classifier import SpeciesClassifier

__all__ = ["SpeciesClassifier"]
