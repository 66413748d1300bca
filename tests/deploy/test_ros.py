"""The ROS 2 node on a real rclpy, in a network namespace that has the loopback address alone."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


def test_the_node_answers_each_image_with_its_stamp_and_tracks(squares_bundle, squares, tmp_path):
    python = os.environ.get("UOD_PYTHONROS") or pytest.skip('needs eval "$(tests/deploy/stand_ins/ros-python DIR)"')
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.call([*alone, "true"]):
        pytest.skip("needs a network namespace of its own")
    np.save(tmp_path / "images.npy", [squares((40 + 2 * number, 40)) for number in range(6)])
    camera = Path(__file__).with_name("stand_ins") / "ros_camera.py"
    settings = {"AMENT_PREFIX_PATH": str(Path(python).parents[1]), "ROS_HOME": str(tmp_path), **os.environ}
    command = [*alone, python, camera, squares_bundle, tmp_path / "images.npy"]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=150)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr[-3000:]
    *lines, ending = done.stdout.splitlines()
    answers, numbers = list(map(json.loads, lines)), (0, 1, 3, 4, 5)
    assert [answer["header"] for answer in answers] == [[100, number * 33333333, "camera"] for number in numbers]
    for number, answer in zip(numbers, answers):
        crab, fish = answer["boxes"]
        assert (crab[0], *crab[2:], fish[0], *fish[2:]) == ("crab", 208, 108, 16, "fish", 48 + 2 * number, 48, 16)
    assert {tuple(sorted(box[1] for box in answer["boxes"])) for answer in answers[1:]} == {("1", "2")}
    assert "encoding is '32FC1'" in done.stderr and ending in ("ended with 0", "ended with 143")


def test_without_ros_the_node_says_what_to_install(on_board, squares_bundle):
    assert "vision-msgs" in on_board("3.6", squares_bundle / "ros_node.py", ok=False).stderr
