import os
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

from uod_plugin.infer.backends import silence_runtimes

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
CORES = max(os.cpu_count() // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)), 1)
THREADS = os.environ.get("OMP_NUM_THREADS") or str(min(CORES, 4))  # importing Ultralytics sets it to 1


def pytest_configure(config):
    """Before anything imports Ultralytics: keep its settings out of the developer's home, and keep it offline."""
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ.setdefault("MPLCONFIGDIR", matplotlib.get_cachedir())  # or its list of fonts is built again
    os.environ.update(YOLO_CONFIG_DIR=folder.name, YOLO_OFFLINE="1", XDG_CACHE_HOME=os.path.join(folder.name, "cache"))
    silence_runtimes()  # tests import them directly too


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED


def user_environment(changes=None):
    """Ultralytics writes elsewhere, and sends no analytics, when it sees that pytest started it."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTEST_CURRENT_TEST"}
    environment["OMP_NUM_THREADS"] = THREADS
    return {**environment, **(changes or {})}


def installed_command(name):
    def run(*args, cwd=None, env=None, ok=True):
        """Run the real command. `ok` is whether it must succeed; the result's `output` joins both streams."""
        command = [str(Path(sys.executable).with_name(name)), *map(str, args)]
        done = subprocess.run(command, cwd=cwd, env=user_environment(env), capture_output=True, errors="replace")
        done.output = done.stdout + done.stderr
        assert (done.returncode == 0) == ok, done.output[-4000:]
        return done

    return run


@pytest.fixture(scope="session")
def uod():
    return installed_command("uod")


@pytest.fixture(scope="session")
def yolo():
    return installed_command("yolo")


@pytest.fixture(scope="session")
def python():
    return installed_command("python")


@pytest.fixture(scope="session")
def demo_run(yolo, tmp_path_factory):
    """The bare train command, run in an empty folder."""
    folder = tmp_path_factory.mktemp("demo")
    done = yolo("train", "model=cfg/models/yolo-uod.yaml", cwd=folder)
    done.folder = folder / "runs" / "detect" / "train"
    return done


@pytest.fixture(scope="session")
def checkpoint(request):
    """YOLO-UOD trained on the demo set; copy it before exporting. UOD_TEST_CHECKPOINT names one, to skip training."""
    given = os.environ.get("UOD_TEST_CHECKPOINT")
    return Path(given) if given else request.getfixturevalue("demo_run").folder / "weights" / "best.pt"


@pytest.fixture(scope="session")
def released():
    """What version 0.1.0 wrote. `released/make.py` made these files."""
    return Path(__file__).with_name("released") / "files"


@pytest.fixture(scope="session")
def assert_same_rows():
    def check(frames, wanted, pixels=1.0, score=0.02, conf=0.0):
        """Each frame has the wanted rows of corners, score and class, and no others, but for those right at `conf`."""
        assert len(frames) == len(wanted)
        for number, sides in enumerate(zip(frames, wanted)):
            ours, theirs = (np.array(rows, float).reshape(-1, 6) for rows in sides)
            same = (np.abs(ours[:, None] - theirs) <= (*[pixels] * 4, score, 0)).all(2)
            alone = np.concatenate((ours[same.sum(1) != 1], theirs[same.sum(0) != 1]))
            assert not (alone[:, 4] > conf + 0.001).any(), f"frame {number}: {alone[:4]}"

    return check


@pytest.fixture
def dask_cluster(tmp_path_factory):
    """Two worker processes with one thread each, on this machine alone. A worker that is killed is replaced.

    Pass `scheduler_address` as `--scheduler`. `worker_pids()` gives the processes that do the jobs.
    """
    from distributed import LocalCluster

    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    scratch = str(tmp_path_factory.mktemp("dask"))
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=scratch, **settings) as cluster:
        cluster.worker_pids = lambda: [nanny.pid for nanny in cluster.workers.values()]
        yield cluster
