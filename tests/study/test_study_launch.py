"""On Windows, NumPy's libraries hang as they load while another thread waits on standard input."""

import os

import pytest

from uod_plugin.study.launch import launch
from uod_plugin.study.store import MARKER, Job

AT_NUMPYS_IMPORT = """
import os, select, sys, threading

def look(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        can_block = not select.select([0], [], [], 0)[0]
        print("hangs" if can_block and threading.active_count() > 1 else "loads", flush=True)
        os._exit(1)

sys.addaudithook(look)
"""


@pytest.mark.skipif(os.name == "nt", reason="imitates Windows")
def test_no_thread_of_a_run_can_wait_on_standard_input_while_numpy_loads(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(AT_NUMPYS_IMPORT)
    (tmp_path / MARKER).touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    job = Job(str(tmp_path), str(tmp_path), "tiny.yaml", {}, "data.yaml", {}, 0, "last", None, 0.25, "tiny", *"abc")
    assert launch(job).startswith("loads")
