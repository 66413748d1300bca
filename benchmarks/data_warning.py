"""The share of a 10-epoch training run's CPU time that goes to its check for leaks.

    python benchmarks/data_warning.py ../shared/data/obsea/data.yaml

The share is largest for a small dataset of large images, all of which are checked, and a model that trains quickly.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uod_plugin.data.dataset import read_dataset
from uod_plugin.data.leakage import leak_warning
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.readers.yolo import list_images

if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    splits = list_images(read_dataset(data), Ledger())
    start_s = time.process_time()
    leak_warning(splits["train"], splits["val"])
    check_s = time.process_time() - start_s

    options = ["model=yolo-uod.yaml", f"data={data}", "epochs=10", "imgsz=160", "workers=0", "plots=False"]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(Path(sys.executable).with_name("yolo")), "train", *options, f"project={folder}"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    run_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"The check takes {check_s:.1f} of the run's {run_s:.0f} CPU seconds, or {check_s / run_s:.1%}.")
    sys.exit(check_s > 0.05 * run_s)
