# The tracker of `uod survey` and of the runner, for `yolo track` with our models. See docs/live.md.
tracker_type: uod
new_track_thresh: 0.25 # the lowest score that is tracked, unless the weights carry a `conf`
