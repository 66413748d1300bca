import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_a_git_install_activates_itself_and_brings_its_yamls(tmp_path):
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("needs git and a clone")
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    [site] = tmp_path.glob("env/lib/*/site-packages")
    (site / "zz_dependencies.pth").write_text(sysconfig.get_path("purelib"))  # its own .pth files are not run
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed", "--quiet"]
    subprocess.run([python, "-m", "pip", "install", *flags, f"git+{ROOT.as_uri()}"], check=True, cwd=tmp_path)
    script = (
        "from ultralytics import YOLO; import sys; from ultralytics.utils.checks import check_yaml;"
        "print(type(YOLO('cfg/models/yolo-uod.yaml').model.model[8]).__name__);"
        "print(sys.modules['uod_plugin'].__file__); print(check_yaml('brackish.yaml'))"
    )
    lines = subprocess.check_output([python, "-c", script], cwd=tmp_path, text=True).splitlines()
    assert lines[-3] == "SymDilaConv"
    assert all(line.startswith(str(site)) for line in lines[-2:])


def test_start_up_imports_nothing_but_the_hook(tmp_path):
    """What keeps it under a few milliseconds."""
    log = subprocess.run([sys.executable, "-X", "importtime", "-c", ""], cwd=tmp_path, capture_output=True, text=True)
    below_ours = re.search(r"((?:.*\| {4,}\S+\n)*).*\| {3}uod_plugin.integration.activation", log.stderr)
    assert set(re.findall(r"\S+$", below_ours[1], re.MULTILINE)) <= {
        "uod_plugin",
        "uod_plugin.integration",
        "__future__",
    }


def test_the_switch_turns_it_off(yolo, tmp_path):
    done = yolo("train", "model=yolo-uod.yaml", cwd=tmp_path, env={"UOD_PLUGIN": "0"}, ok=False)
    assert "'yolo-uod.yaml' does not exist" in done.output


def test_a_missing_seam_stops_our_models_and_no_others(python, tmp_path):
    script = """
import types, ultralytics
from uod_plugin.integration import building
building.patch(types.SimpleNamespace())
print(ultralytics.YOLO("yolo11n.yaml").task)
ultralytics.YOLO("yolo-uod.yaml")
"""
    done = python("-c", script, cwd=tmp_path, ok=False)
    assert done.stdout.endswith("detect\n")
    assert "has no yaml_model_load, parse_model" in done.stderr
