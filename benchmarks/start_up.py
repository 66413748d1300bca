"""What the plugin adds to the start of every Python process: python benchmarks/start_up.py"""

import re
import statistics
import subprocess
import sys
import tempfile


def hook_ms() -> float:
    command = [sys.executable, "-X", "importtime", "-c", ""]
    log = subprocess.run(command, cwd=tempfile.gettempdir(), capture_output=True, text=True, check=True).stderr
    return int(re.search(r"(\d+) \| +uod_plugin\.integration\.activation", log)[1]) / 1000


if __name__ == "__main__":
    print(f"{statistics.median(hook_ms() for _ in range(30)):.2f} ms")
