"""Detection from an exported model, with NumPy and OpenCV alone.

`uod jetson` copies this package to boards that have Python 3.6 and neither torch nor uod_plugin. So its imports are
relative, and it does without dataclasses and postponed annotations.
"""
