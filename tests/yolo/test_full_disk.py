import cv2
import numpy as np
import pytest


def test_a_saved_image_that_has_no_room_fails_the_command(python, released, tmp_path):
    pytest.importorskip("resource")
    cv2.imwrite(str(tmp_path / "a.png"), np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8))
    script = (
        "import resource; from ultralytics.cfg import entrypoint;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); entrypoint()"
    )
    arguments = "predict", f"model={released / 'tiny.pt'}", "source=a.png", "save=True"
    done = python("-B", "-c", script, *arguments, cwd=tmp_path, ok=False)
    assert "a.jpg: could not be saved" in done.stderr and "Traceback" not in done.output
    assert not list(tmp_path.rglob("a.jpg"))
