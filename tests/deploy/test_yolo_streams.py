"""`yolo predict` and `yolo track` on live sources, and with our tracker."""

import signal
import socket
import subprocess
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from ultralytics import YOLO
from ultralytics.cfg import get_cfg

from uod_plugin.models.streams import StreamLoader


def test_yolo_track_outlasts_an_rtsp_outage_and_saves_true_times(cameras, weights, reef_stream, tmp_path):
    port, out = cameras.free_port(socket.SOCK_STREAM), tmp_path / "out"

    def labelled():
        return len(list(out.glob("labels/*.txt")))

    command = Path(sys.executable).with_name("yolo"), "track", f"model={weights}", f"save_dir={out}", "save_txt"
    log = (tmp_path / "log").open("w")
    with log, cameras.rtsp_camera(reef_stream, port) as camera:
        track = subprocess.Popen([*command, f"source={camera.url}"], stdout=log, stderr=log, cwd=tmp_path)
        cameras.wait_for(lambda: labelled() > 10 or track.poll() is not None)
    with track:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                track.wait(4)  # the outage
            before = labelled()
            with cameras.rtsp_camera(reef_stream, port):
                cameras.wait_for(lambda: labelled() > before + 10)
                track.send_signal(signal.SIGTERM)
                assert track.wait(60)
        finally:
            track.kill()
    said, [file] = (tmp_path / "log").read_text(), out.glob("*.mkv")
    assert "connecting again" in said and "connected after" in said and "cret" not in said + file.name
    with av.open(str(file)) as video:
        frames = [(frame.time, frame.to_ndarray(format="bgr24").mean()) for frame in video.decode()]
    times_s, brightness = np.array(frames).T
    assert len(frames) >= before + 9 and brightness.min() > 50  # none is black
    assert np.diff(times_s).min() > 0.025 and np.diff(times_s).max() >= 4


def test_results_from_a_udp_port_have_their_numbers_and_times_and_are_saved_so(cameras, weights, reef_stream, tmp_path):
    port, options = cameras.free_port(), {"vid_stride": 3, "save": True, "save_dir": tmp_path, "verbose": False}
    stream = YOLO(weights).predict(f"udp://127.0.0.1:{port}", stream=True, **options)
    with cameras.sending("gstreamer", reef_stream, port), closing(stream):
        results = list(islice(stream, 12))
    numbers, times_s = np.array([(result.frame, result.time_s) for result in results]).T
    assert np.diff(numbers).min() >= 3 and all(len(result.boxes) for result in results)
    shown = [cameras.number_of(result.orig_img) for result in results]
    assert np.diff(times_s)[3:] == pytest.approx(np.diff(shown)[3:] % 60 / 30, rel=0.2)
    with av.open(str(next(tmp_path.glob("*.mkv")))) as video:
        assert [frame.time for frame in video.decode()] == pytest.approx(times_s - times_s[0], abs=0.001)


def test_cameras_get_names_of_their_own_without_their_secrets():
    cameras = [f"rtsp://127.0.0.1:1/user=admin_password=secret_channel={n}.sdp" for n in (1, 2)]
    with closing(StreamLoader([*cameras, "udp://127.0.0.1:2"], get_cfg(), 3)) as loader:  # none is opened yet
        assert loader.sources == ["rtsp___127_0_0_1_1_1", "rtsp___127_0_0_1_1_2", "udp___127_0_0_1_2"]


def test_our_tracker_follows_what_bytetrack_loses_at_a_low_rate(squares_bundle, squares, write_video, tmp_path):
    """Five times a second, a fish moves by more than its length. An option of ours makes the run ours."""
    pictures = [squares((8 + 20 * n, 40)) for n in range(8)]
    video = write_video(tmp_path / "jumps.avi", pictures, "png", times_ms=range(0, 1600, 200))

    def ids(tracker):
        model = YOLO(squares_bundle / "model.onnx", task="detect")
        results = model.track(video, tracker=tracker, classes=[0], motion=False, verbose=False)
        return [[] if result.boxes.id is None else result.boxes.id.tolist() for result in results]

    assert ids("uod-track.yaml") == [[1]] * 8 and ids("bytetrack.yaml")[-1] != [1]
