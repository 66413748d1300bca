"""From a checkpoint to a board: operator checks, the Jetson folder and its runner."""
