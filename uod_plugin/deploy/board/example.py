"""Your own program starts here: python3 example.py udp://0.0.0.0:5600"""

import sys

from runner import Counts, LiveSource, open_detector

detector, counts = open_detector(), Counts()
for frame in LiveSource(sys.argv[1]):
    [found] = detector.push(frame.image, frame.time_s)
    found = counts.update(found)
    print(found.xyxy.tolist(), found.track_id.tolist(), counts.by_class(), flush=True)
