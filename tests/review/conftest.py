"""A small survey in which the model makes every kind of mistake, and a real server for it."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
import requests

from uod_plugin.survey.surveying import Settings, survey

SQUARES = runpy.run_path(str(Path(__file__).parents[1] / "survey" / "conftest.py"))
Kit = SQUARES["Kit"]


def bay(number):
    """Six seconds. The model finds red squares, and misses blue ones.

    | seconds | what | top left corner |
    | all | a bream | 16, 16 |
    | 1 to 2 | a leaf | 216, 96 |
    | 1 to 3 | a wrasse, which is darker | 116, 96 |
    | 4 to 5 | a second bream | 116, 16 |
    | 4.33 | a third bream, which is missed | 192, 56 |
    """
    second = number // 30
    squares = [(16, 16, 0.9, 2)] + [(216, 96, 0.55, 2)] * (second == 1) + [(116, 96, 0.7, 2)] * (second in (1, 2))
    return squares + [(116, 16, 0.9, 2)] * (second == 4) + [(192, 56, 0.9, 0)] * (number == 130)


@pytest.fixture(scope="session")
def kit():
    return Kit


@pytest.fixture(scope="session")
def surveyed_with(tmp_path_factory):
    model = Kit.detector(tmp_path_factory.mktemp("model") / "squares.onnx", ("fish", "fish"))

    def run(videos, out, **options):
        survey([videos], out, model, Settings(3), **options)
        return out

    return run


@pytest.fixture(scope="session")
def original(surveyed_with, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bay")
    Kit.detector(folder / "squares.onnx", ("fish", "fish"))
    Kit.video(folder / "dives" / "bay.mp4", 180, bay)
    return surveyed_with(folder / "dives", folder / "results")


@pytest.fixture
def results(original, tmp_path):
    """Its tracks are 1, the bream; 2, the wrasse; 3, the leaf; and 4, the second bream."""
    return Path(shutil.copytree(original, tmp_path / "results"))


@pytest.fixture(scope="session")
def maxn():
    def read(folder, recording="bay"):
        """MaxN, its time and MeanCount of each species that was seen."""
        rows = Kit.table(folder / "maxn.csv", recording=recording)
        figures = {row["species"]: (int(row["maxn"]), row["time_s"], row["mean_count"]) for row in rows}
        return {
            name: (n, float(time_s), mean and round(float(mean), 3)) for name, (n, time_s, mean) in figures.items() if n
        }

    return read


class Server:
    def __init__(self, folder, *options, port=0, env=None):
        command = [Path(sys.executable).with_name("uod"), "review", folder, "--no-browser", "--port", port, *options]
        environment = {**os.environ, **(env or {})}
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, env=environment)
        self.url = self.process.stdout.readline().split()[-1]
        self.port = int(self.url.rstrip("/").rpartition(":")[2])
        self.http = requests.Session()
        self.http.trust_env = False
        self.recordings = self.get("survey")["recordings"]

    def get(self, path):
        response = self.http.get(f"{self.url}api/{path}")
        response.raise_for_status()
        return response.json()

    def post(self, *edits, query="", headers=None, **fields):
        about = {"recording": self.recordings[0]["name"], "check": self.recordings[0]["check"]}
        decision = {"id": uuid.uuid4().hex, "who": "A", "edits": [{**about, **edit} for edit in edits], **fields}
        return self.http.post(f"{self.url}api/decisions{query}", json=decision, headers=headers)

    def wait_for(self, condition):
        for _ in range(1200):
            if condition(self.get("status")):
                return
            time.sleep(0.1)
        raise AssertionError(self.get("status"))

    def wait_for_tables(self):
        self.wait_for(lambda status: status["tables"]["isCurrent"])

    def stop(self, how=signal.SIGINT):
        """The output ends when the last of the server's processes has."""
        self.process.send_signal(how)
        return self.process.communicate(timeout=120)[0]


@pytest.fixture
def serve():
    started = []

    def start(folder, *options, suggest=False, **arguments):
        started.append(Server(folder, *options, *["--no-suggest"] * (not suggest), **arguments))
        return started[-1]

    yield start
    for server in started:
        if server.process.poll() is None:
            server.stop()
