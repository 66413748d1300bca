"""Datasets: reading labels, checking them, and splitting without leaks. Imports neither torch nor Ultralytics."""
