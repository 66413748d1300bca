"""Starts a folder's node, gives it images, and prints its answers. Arguments: the folder, and a .npy of BGR images."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import rclpy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray


def as_message(number, picture):
    """Every other one is RGB with padded rows, and the third is of a kind that the node does not take."""
    rows = (picture[..., ::-1] if number % 2 else picture).reshape(len(picture), -1)
    rows = np.pad(rows, ((0, 0), (0, 8 * (number % 2))))
    encoding = "32FC1" if number == 2 else "rgb8" if number % 2 else "bgr8"
    image = Image(height=len(rows), width=picture.shape[1], step=rows.shape[1], encoding=encoding, data=rows.tobytes())
    image.header.stamp.sec, image.header.stamp.nanosec, image.header.frame_id = 100, number * 33333333, "camera"
    return image


folder, pictures = sys.argv[1], np.load(sys.argv[2])
node = subprocess.Popen([sys.executable, f"{folder}/ros_node.py", "--conf", "0.5", "--ros-args", "-r", "image:=/front"])
try:
    rclpy.init()
    camera, answers, deadline_s = rclpy.create_node("camera"), {}, time.monotonic() + 100
    publisher = camera.create_publisher(Image, "/front", 1)
    camera.create_subscription(
        Detection2DArray, "/detections", lambda m: answers.update({m.header.stamp.nanosec: m}), 10
    )
    for number, picture in enumerate(pictures):
        image = as_message(number, picture)
        while image.header.stamp.nanosec not in answers and time.monotonic() < deadline_s and node.poll() is None:
            publisher.publish(image)
            rclpy.spin_once(camera, timeout_sec=1)
            if number == 2:
                break
    for answer in answers.values():
        boxes = [
            (d.results[0].hypothesis.class_id, d.id, d.bbox.center.position.x, d.bbox.center.position.y, d.bbox.size_x)
            for d in answer.detections
        ]
        header = answer.header
        print(json.dumps({"header": (header.stamp.sec, header.stamp.nanosec, header.frame_id), "boxes": sorted(boxes)}))
    node.send_signal(signal.SIGTERM)
    print("ended with", node.wait(30))
finally:
    node.kill()
