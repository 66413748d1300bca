"""Plumbing that every package shares. It knows nothing of detection.

`cores`, `errors`, `files`, `images` and `text` are copied to boards, so they run on Python 3.6, need only NumPy and
OpenCV, and import each other relatively.
"""
