import socket
import sys

import pytest

from uod_plugin.common import cluster
from uod_plugin.common.cluster import run_jobs
from uod_plugin.common.errors import UodError
from uod_plugin.common.locking import locked_folder


def finished_despite_a_bad_job(scheduler):
    done = {}
    with pytest.raises(ValueError, match="two"):
        for job, result in run_jobs(int, ["1", "two", "3"], scheduler):
            done[job] = result
    return done


def test_a_job_that_raises_does_not_lose_the_others(dask_cluster):
    assert finished_despite_a_bad_job(None) == {"1": 1, "3": 3}
    assert finished_despite_a_bad_job(dask_cluster.scheduler_address) == {"1": 1, "3": 3}


def test_a_scheduler_that_is_not_there_is_a_short_error(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.3)
    with socket.socket() as ours:  # bound but not listening, so nobody else can have the port
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(UodError, match="cannot be reached"):
            list(run_jobs(int, ["1"], f"tcp://127.0.0.1:{ours.getsockname()[1]}"))
    with pytest.raises(UodError, match="is not an address"):
        list(run_jobs(int, ["1"], " "))


def test_missing_dask_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UodError, match="needs Dask"):
        list(run_jobs(int, ["1"], "unused"))


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    with locked_folder(tmp_path / "out"), pytest.raises(UodError, match="another run"), locked_folder(tmp_path / "out"):
        pass
    with locked_folder(tmp_path / "out"):
        pass
