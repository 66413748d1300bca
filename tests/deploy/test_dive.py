"""The runner on a live stream, as on a dive: its log, its recording, its view, and the programs beside it."""

import json
import re
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import av
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.deploy.runner.view import View
from uod_plugin.infer import Detections
from uod_plugin.infer.live import Recorder, recorder
from uod_plugin.video import VideoReader

SWAY = [round(12 * np.sin(number * np.pi / 30)) for number in range(60)]
fetch = build_opener(ProxyHandler({})).open


def lines_of(log):
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []


@pytest.fixture(scope="module")
def bundle(squares_bundle):
    return squares_bundle


@pytest.fixture(scope="module")
def stream(tmp_path_factory, cameras, squares):
    """Two fish that sway, and a crab."""
    pictures = [squares((40 + step, 40), (120, 60 + step)) for step in SWAY]
    return cameras.film(tmp_path_factory.mktemp("stream") / "a.ts", "h264", [(pictures, 60)])


@pytest.fixture
def dive(cameras, interpreter, bundle):
    @contextmanager
    def start(*options, version="own"):
        """The runner on a port of its own, to which nothing is sent yet."""
        port = cameras.free_port()
        command = interpreter(version), "-I", bundle / "run.py", f"udp://127.0.0.1:{port}", "--threads", 1, *options
        with cameras.running(*command, stderr=subprocess.PIPE, text=True) as runner:
            runner.port = port
            yield runner

    return start


def view_of(runner):
    return next(filter(None, (re.search(r"http://\S+/(?=,)", line) for line in runner.stderr)))[0]


@pytest.mark.parametrize(("version", "ending"), [("3.6", signal.SIGKILL), ("own", signal.SIGTERM)])
def test_a_stop_or_a_kill_keeps_the_log_and_the_video(dive, cameras, stream, tmp_path, version, ending):
    log, older = tmp_path / "dive.jsonl", tmp_path / "dive.mkv"
    older.write_text("an earlier dive")
    with dive("--track", "--out", log, "--record", version=version) as runner, cameras.sending(
        "gstreamer", stream, runner.port
    ):
        frames = cameras.wait_for(lambda: lines_of(log)[39:] and lines_of(log))
        cameras.wait_for(lambda: len(lines_of(log)) > len(frames) + 15)
        runner.send_signal(ending)
        said = runner.communicate(timeout=60)[1]
    assert lines_of(log)[: len(frames)] == frames and log.read_text().endswith("\n")
    assert runner.returncode == (143 if ending == signal.SIGTERM else -ending) and "Traceback" not in said

    assert [box["track"] for box in frames[0]["boxes"]] == [None] * 3
    assert {box["track"] for frame in frames[1:] for box in frame["boxes"]} - {None} == {1, 2, 3}
    assert frames[-1]["counts"] == {
        "fish": {"now": 2, "maxn": 2, "total": 2},
        "crab": {"now": 1, "maxn": 1, "total": 1},
    }

    assert older.read_text() == "an earlier dive" and {frame["video"] for frame in frames} == {"dive-2.mkv"}
    cut = tmp_path / "cut.mkv"
    cut.write_bytes((tmp_path / "dive-2.mkv").read_bytes()[:-77])  # as by a power cut
    with av.open(str(cut)) as video:
        kept = [(frame.time, cameras.number_of(frame.to_ndarray(format="bgr24"))) for frame in video.decode()]
    assert [number for _, number in kept] == [(kept[0][1] + n) % 60 for n in range(len(kept))]
    for frame in frames:  # at the line's time, the video shows the fish where the line has it
        [number] = (number for time_s, number in kept if abs(time_s - frame["video_s"]) < 0.0015)
        assert min(box["xyxy"][0] for box in frame["boxes"]) == pytest.approx(40 + SWAY[number], abs=2.1)
    with VideoReader(tmp_path / "dive-2.mkv") as video:
        assert next(iter(video)).shape == (128, 256)


def test_a_fishway_s_recording_is_tracked_filtered_and_counted(on_board, bundle, squares, write_video, tmp_path):
    """One fish goes through, one lingers on the line and turns back, and one comes the other way after the crab."""
    through, back = (np.interp(range(90), (0, 20, 70, 89), (80, 120, 120, end)).astype(int) for end in (160, 80))
    pictures = [
        squares((through[n], 4), (back[n] + n % 3, 36), (210 - 2 * n, 68), crab=(200 - 2 * n, 100)) for n in range(90)
    ]
    video = write_video(tmp_path / "fishway.avi", pictures, "png")
    done = on_board("3.6", bundle / "run.py", video, "--line", "0.5,0,0.5,1", "--classes", "Fish")
    assert [sorted(box["track"] for box in frame["boxes"]) for frame in done.frames] == [[1, 2, 3]] * 90
    assert done.frames[-1]["counts"] == {"fish": {"now": 3, "maxn": 3, "total": 3, "right": 1, "left": 1}}
    assert "fish: maxn 3, total 3, right 1, left 1" in done.stderr


def test_bad_options_are_named(on_board, bundle, clip, tmp_path):
    for options, message in [
        (("--line", "960,0,960,1080"), "--line 960,0,960,1080: give two ends as shares of the frame"),
        (("--line", "0.5"), "--line 0.5: give two ends"),
        (("--classes", "fish,eel"), "the model has no class 'eel', only fish, crab"),
        (("--view", "all"), "--view all: give a port"),
        (("--record", tmp_path / "a.mkv"), "clip.avi is no live source"),
    ]:
        assert message in on_board("own", bundle / "run.py", clip, *options, ok=False).stderr
    for options, message in [((), "name a file, or give --out"), ((clip,), "clip.avi: a recording's name must end in")]:
        assert message in on_board("own", bundle / "run.py", "udp://127.0.0.1:1", "--record", *options, ok=False).stderr


def test_images_are_recorded_at_their_own_times_and_sizes(cameras, squares, tmp_path):
    times_s = 1.7e9 + np.array([0, 0.04, 0.1, 4.2, 4.3])
    with Recorder(tmp_path / "usb.mkv", print) as video:
        for number, time_s in enumerate(times_s):
            video.add_image(cameras.numbered(squares(), number)[: 128 if number < 4 else 96], time_s)
    with av.open(str(tmp_path / "usb.mkv")) as first, av.open(str(tmp_path / "usb-2.mkv")) as second:
        kept = [(frame.time, cameras.number_of(frame.to_ndarray(format="bgr24"))) for frame in first.decode()]
        assert kept == [(0, 0), (0.04, 1), (0.1, 2), (4.2, 3)]
        assert [frame.height for frame in second.decode()] == [96]
        assert first.metadata["creation_time"].startswith("2023-11-14T22:13:20")


def test_an_outage_in_a_recording_is_a_loss_to_a_survey_and_jitter_is_none(squares, tmp_path):
    times_s = 1.7e9 + np.arange(90) / 30 + np.random.default_rng(0).normal(0, 0.004, 90) + 4 * (np.arange(90) >= 45)
    with Recorder(tmp_path / "usb.mkv", print) as video:
        for time_s in times_s:
            video.add_image(squares(), time_s)
    with VideoReader(tmp_path / "usb.mkv") as video:
        assert len(list(video)) == 90
    assert [(loss.start_s, loss.end_s) for loss in video.losses] == [pytest.approx((1.5, 5.5), abs=0.02)]


def test_a_disk_that_fills_stops_the_recording_alone_and_is_an_error(cameras, squares, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "SPARE_BYTES", 2**62)
    said = []
    with pytest.raises(UodError, match="the disk is nearly full"), Recorder(tmp_path / "a.mkv", said.append) as video:
        for number in range(3):
            video.add_image(squares(), number, wait=True)
        assert len(said) == 1 and video.place(2, (128, 256)) is None


def test_the_view_is_private_and_a_stalled_viewer_holds_nothing_up(dive, cameras, stream, tmp_path):
    log = tmp_path / "dive.jsonl"
    with dive("--view", 0, "--out", log, version="3.6") as runner, socket.socket() as stalled:
        url = view_of(runner)
        assert url.startswith("http://127.0.0.1:")
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        stalled.connect(("127.0.0.1", int(url[:-1].rpartition(":")[2])))
        stalled.sendall(b"GET /video.mjpg HTTP/1.0\r\n\r\n")
        with pytest.raises(HTTPError, match="403"):
            fetch(Request(url + "counts.json", headers={"Host": "elsewhere.example"}))
        with cameras.sending("ffmpeg", stream, runner.port), av.open(url + "video.mjpg", timeout=60) as player:
            cameras.wait_for(lambda: lines_of(log)[60:])
            pictures = (frame.to_ndarray(format="bgr24") for frame in player.decode())
            picture = next(picture for picture in pictures if picture.shape == (480, 960, 3))
    assert (np.abs(picture.astype(int) - (0, 230, 255)).max(2) < 60).sum() > 500  # the boxes


@pytest.fixture(scope="module")
def page():
    program = shutil.which("chromium") or pytest.skip("needs Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--no-proxy-server"])
        page = browser.new_page(viewport={"width": 1100, "height": 700})
        page.set_default_timeout(90_000)
        yield page


def test_the_page_follows_the_camera_and_the_runner_down_and_up(dive, cameras, stream, page, tmp_path):
    view, errors = cameras.free_port(socket.SOCK_STREAM), []
    page.on("pageerror", errors.append)
    for turn in range(2):
        with dive("--view", view, "--line", "0.9,0,0.9,1", "--out", tmp_path / "dive.jsonl") as runner:
            url = view_of(runner)
            if not turn:
                page.goto(url, wait_until="domcontentloaded")
            page.get_by_text("No video from the camera").wait_for()
            page.wait_for_function("document.querySelector('img').naturalHeight == 540")
            with cameras.sending("ffmpeg", stream, runner.port):
                page.wait_for_function("document.querySelector('img').naturalHeight == 480")
                page.wait_for_function("document.querySelector('#state').textContent == 'Live' && table.rows.length")
                page.screenshot(path=tmp_path / "live.png")
            page.get_by_text("No video from the camera").wait_for()
            counts = lines_of(tmp_path / "dive.jsonl")[-1]["counts"]
            rows = page.evaluate("[...table.rows].map(row => [...row.cells].map(cell => cell.textContent))")
            assert rows[0] == ["Class", "Now", "MaxN", "Total", "Right →", "← Left"]
            assert rows[1:] == [[name, *map(str, figures.values())] for name, figures in counts.items()]
        page.get_by_text("No connection to the detector").wait_for()
    assert not errors


def test_a_viewer_s_picture_ends_with_the_view():
    with View("0", [], None) as view:
        picture = fetch(view.url + "video.mjpg", timeout=60)
        assert picture.read(9) == b"--frame\r\n"
    with picture:
        assert len(picture.read(100_000)) < 100_000  # which is about six pictures


def test_a_class_name_stays_text_on_the_page(page, squares):
    name = "<img src=x onerror='document.title=1'>sjøstjerne"
    with View("0", [name], None) as view:
        found = Detections([(10, 10, 50, 30, 0.9, 0)], (128, 256), track_id=np.array([1]))
        view.show(squares(), found, {name: {"now": 1, "maxn": 1, "total": 1}}, False)
        page.goto(view.url, wait_until="domcontentloaded")
        page.get_by_text(name).wait_for()
        page.wait_for_function("document.querySelector('img').naturalHeight == 480")
        assert page.title() == "Live detections"
        page.goto("about:blank")


def test_the_example_tracks_a_stream_in_ten_lines(cameras, interpreter, bundle, stream):
    assert len((bundle / "example.py").read_text().replace("\n\n", "\n").splitlines()) <= 10
    port = cameras.free_port()
    command = interpreter("3.6"), "-E", bundle / "example.py", f"udp://127.0.0.1:{port}"
    sender = cameras.sending("ffmpeg", stream, port)
    with cameras.running(*command, stdout=subprocess.PIPE, text=True) as example, sender:
        printed = [example.stdout.readline() for _ in range(5)]
    assert "{0: {'now': 2, 'maxn': 2, 'total': 2}, 1: {'now': 1," in printed[-1]


def test_systemd_accepts_the_unit_and_the_runner_its_command(on_board, cameras, bundle, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    unit = shutil.copy(bundle / "uod-live.service", tmp_path)
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    command = re.search("ExecStart=.*run.py (.*)", (bundle / "uod-live.service").read_text())[1]
    command = command.replace("8080", "0").replace("inf", "0.1")
    command, count = re.subn(r"udp://\S+", f"udp://127.0.0.1:{cameras.free_port()}", command)
    assert count == 1
    options = shlex.split(command.replace("/var/lib/uod", shlex.quote(str(tmp_path))))
    assert "gives no frames" in on_board("3.6", bundle / "run.py", *options, ok=False).stderr
