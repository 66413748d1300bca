"""A ROS 2 node: `sensor_msgs/Image` in, `vision_msgs/Detection2DArray` out. It needs Humble or later."""

import time
from contextlib import suppress
from typing import Any, List

import cv2
import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from ...common.errors import UodError
from ...infer import Counts, Detections, Detector

_ENCODINGS = {  # bytes a pixel, and the way to BGR
    "bgr8": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
}


def spin(detector: Detector, ros_arguments: List[str]) -> None:
    rclpy.init(args=ros_arguments)
    with suppress(ExternalShutdownException):
        rclpy.spin(_DetectorNode(detector))


class _DetectorNode(Node):
    def __init__(self, detector: Detector) -> None:
        super().__init__("uod_detector")
        self._detector, self._counts = detector, Counts()
        self._out = self.create_publisher(Detection2DArray, "detections", 10)
        # Only the newest image waits. Best effort also matches a camera that publishes reliably.
        self.create_subscription(
            Image, "image", self._detect, QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        )

    def _detect(self, message: Any) -> None:
        try:
            image = _pixels(message)
        except UodError as error:
            self.get_logger().error(str(error), throttle_duration_sec=5)
            return
        stamp_s = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
        [found] = self._detector.push(image, stamp_s or time.monotonic())  # some drivers leave the stamp empty
        self._out.publish(self._as_message(self._counts.update(found), message.header))

    def _as_message(self, found: Detections, header: Any) -> Any:
        array = Detection2DArray(header=header)
        for (x1, y1, x2, y2, score, class_id), track_id in zip(found.rows.tolist(), found.track_id.tolist()):
            detection, result = Detection2D(header=header, id=str(track_id or "")), ObjectHypothesisWithPose()
            result.hypothesis.class_id, result.hypothesis.score = self._detector.info.names[int(class_id)], score
            detection.results.append(result)
            detection.bbox.center.position.x, detection.bbox.center.position.y = (x1 + x2) / 2, (y1 + y2) / 2
            detection.bbox.size_x, detection.bbox.size_y = x2 - x1, y2 - y1
            array.detections.append(detection)
        return array


def _pixels(message: Any) -> np.ndarray:
    if message.encoding not in _ENCODINGS:
        raise UodError(f"an image's encoding is {message.encoding!r}, and must be one of {', '.join(_ENCODINGS)}")
    (depth, conversion), height, width = _ENCODINGS[message.encoding], message.height, message.width
    if not (height and 0 < width * depth <= message.step and len(message.data) == height * message.step):
        raise UodError(f"an image of {width}x{height} with a step of {message.step} has {len(message.data)} bytes")
    if depth == 2 and width % 2:
        raise UodError(f"an image in {message.encoding} has an odd width")
    rows = np.frombuffer(message.data, np.uint8).reshape(height, message.step)
    image = rows[:, : width * depth].reshape(height, width, depth)
    return image if conversion is None else cv2.cvtColor(image, conversion)
