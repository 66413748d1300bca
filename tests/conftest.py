import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """Keep Ultralytics' settings and the demo set out of the developer's home."""
    os.environ["YOLO_CONFIG_DIR"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED


def user_environment(changes=None):
    """Ultralytics writes elsewhere, and sends no analytics, when it sees that pytest started it."""
    return {**{key: value for key, value in os.environ.items() if key != "PYTEST_CURRENT_TEST"}, **(changes or {})}


def installed_command(name):
    def run(*args, cwd=None, env=None, ok=True):
        """Run the real command. `ok` is whether it must succeed; the result's `output` joins both streams."""
        command = [str(Path(sys.executable).with_name(name)), *map(str, args)]
        done = subprocess.run(command, cwd=cwd, env=user_environment(env), capture_output=True, text=True)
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
