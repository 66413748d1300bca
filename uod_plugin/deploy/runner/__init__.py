"""Sources, outputs and commands around `infer`.

`uod jetson` copies this package to boards with `infer`, so the same rules hold: Python 3.6, NumPy and OpenCV.
"""
