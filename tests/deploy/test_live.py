import json
import queue
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.infer import live
from uod_plugin.infer.live import addresses, source


@pytest.fixture
def camera():
    """A Motion JPEG camera on this machine. Each connection gets the next list of pictures, or is refused."""
    scripts, answers = queue.Queue(), queue.Queue()
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            script = [] if scripts.empty() else scripts.get()
            answers.put(len(script))
            if not script:
                return self.send_error(503)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            for picture in script:
                if picture is None:  # a pulled cable: open, and silent
                    return over.wait(60)
                jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg))
                self.wfile.write(jpeg + b"\r\n")
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.scripts, server.answers = scripts, answers
        server.url = f"http://diver:secret@127.0.0.1:{server.server_port}/video"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        over.set()
        server.shutdown()


def greys(levels):
    return [np.full((48, 64, 3), level, np.uint8) for level in levels]


def test_a_slow_consumer_gets_the_newest_frame(camera):
    camera.scripts.put(greys([0] * 5))
    frames = iter(live.LiveSource(camera.url))
    next(frames)
    camera.scripts.put(greys(range(10, 210, 10)))
    while camera.answers.get(timeout=30) != 20:
        pass
    camera.answers.get(timeout=30)  # it connects again only when it has read all twenty
    newest = next(frames)
    frames.close()
    assert newest.index == 24 and abs(newest.image.mean() - 200) < 2


@pytest.mark.parametrize("version", ["3.6", "own"])
def test_it_reconnects_and_adds_to_its_file(on_board, version, bundle, camera, scenes, tmp_path):
    for script in (greys([0] * 6), [], [scenes[0]] * 6):
        camera.scripts.put(script)
    out = tmp_path / "live.jsonl"
    out.write_text('{"cut by a power fail')
    done = on_board(version, bundle / "run.py", camera.url, "--out", out, "--wait", 2.5, ok=False)
    earlier, *lines = out.read_text().splitlines()
    frames = list(map(json.loads, lines))
    assert earlier == '{"cut by a power fail'
    assert frames[0]["boxes"] == [] and frames[-1]["boxes"] and frames[-1]["frame"] == 11
    assert "connecting again" in done.stderr and "connected after" in done.stderr and "gives no frames" in done.stderr
    assert "secret" not in done.stderr


@pytest.fixture
def served(tmp_path):
    """The address of `tmp_path`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_finished_video_on_a_server_gives_every_frame_once_at_its_own_rate(served, write_video, tmp_path):
    video, frames = write_video(tmp_path / "a.mkv", greys(range(0, 250, 5))), []
    for frame in live.LiveSource(served + "a.mkv"):
        frames.append(frame)
        time.sleep(0.005)  # far longer than it takes to decode
    assert [frame.image.mean() for frame in frames] == pytest.approx(range(0, 250, 5), abs=4)
    assert np.diff([frame.time_s for frame in frames]) == pytest.approx(1 / 25, abs=1e-4)

    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    with pytest.raises(UodError, match=r"only \d+ of its 50 frames could be read"):
        list(live.LiveSource(served + "a.mkv"))


def test_a_source_that_never_worked_is_an_error(on_board, bundle, camera):
    assert f":{camera.server_port}: gives no frames" in on_board("own", bundle / "run.py", camera.url, ok=False).stderr


def test_a_csi_camera_goes_through_argus(monkeypatch):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:   YES (1.14.5)")
    pipeline, interface = addresses.capture_arguments("csi:1:1280x720@30")
    assert interface == cv2.CAP_GSTREAMER
    assert pipeline.startswith("nvarguscamerasrc sensor-id=1 ! video/x-raw(memory:NVMM),")
    assert "width=1280,height=720,framerate=30/1 ! nvvidconv" in pipeline
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:   NO")
    with pytest.raises(UodError, match="has no GStreamer"):
        addresses.capture_arguments("csi:0")


def test_a_silent_stream_is_given_up_after_the_wait(camera):
    camera.scripts.put([*greys([0] * 200), None])
    with pytest.raises(UodError, match="gives no frames"):
        list(live.LiveSource(camera.url, wait_s=1))
    assert camera.answers.qsize() == 1  # so OpenCV was still waiting on the first connection


def test_a_silent_stream_gets_a_new_connection(camera, monkeypatch):
    monkeypatch.setattr(source, "STUCK_S", 1)
    camera.scripts.put([*greys([0] * 200), None])
    camera.scripts.put(greys([200] * 5))
    assert any(frame.image.mean() > 100 for frame in live.LiveSource(camera.url, wait_s=10))


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://rov:554/user=admin_password=secret_channel=1.sdp", "rtsp://rov:554"),
        ("http://diver:se cr/et@rov/video?token=secret", "http://rov"),
        ("rtspsrc location=rtsp://rov user-pw=secret ! appsink", "rtspsrc"),
        ("csi:0:1280x720@30", "csi:0:1280x720@30"),
    ],
)
def test_logs_name_a_source_without_its_secrets(address, name):
    assert live.public_name(address) == name
