"""What pip is told to install."""

import json
import subprocess
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[2]


def metadata_given(installed, folder):
    """As the package states it, when it is built for an environment that has these distributions."""
    venv.create(folder)
    [site] = folder.glob("lib/*/site-packages")
    (site / "tools.pth").write_text(sysconfig.get_path("purelib"))
    for name, module in installed.items():
        info = site / f"{name.replace('-', '_')}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "RECORD").write_text(f"{module}/__init__.py,,\n")
    command = [folder / "bin" / "python", "-m", "hatchling", "metadata", "--compact"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


@pytest.mark.parametrize(
    ("installed", "required"),
    [
        ({}, "onnxruntime"),
        ({"onnxruntime-extensions": "onnxruntime_extensions", "optimum": "optimum/onnxruntime"}, "onnxruntime"),
        ({"onnxruntime-gpu": "onnxruntime"}, "onnxruntime-gpu"),
        ({"onnxruntime-directml": "onnxruntime"}, "onnxruntime-directml"),
    ],
)
def test_a_build_of_onnx_runtime_that_is_there_is_not_overwritten(installed, required, tmp_path):
    names = [Requirement(line).name for line in metadata_given(installed, tmp_path)["dependencies"]]
    assert [name for name in names if name.startswith("onnxruntime")] == [required]


def test_it_requires_the_ultralytics_under_test_and_has_an_extra_for_engines(tmp_path):
    metadata = metadata_given({}, tmp_path)
    assert f"ultralytics=={version('ultralytics')}" in metadata["dependencies"]
    desktop = {"platform_machine": "x86_64", "sys_platform": "linux", "python_version": "3.12"}
    for machine, wanted in (("x86_64", {"tensorrt"}), ("aarch64", set())):  # JetPack has its own
        extra = map(Requirement, metadata["optional-dependencies"]["engine"])
        assert {one.name for one in extra if one.marker.evaluate({**desktop, "platform_machine": machine})} == wanted
