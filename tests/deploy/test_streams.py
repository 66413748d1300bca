"""H.264 and H.265 from real senders. The frames show their own numbers, so the tests count frames and not seconds."""

import json
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice, product

import av
import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.infer.live import LiveSource, Recorder, decoding, matroska, udp
from uod_plugin.infer.live.codecs import H264
from uod_plugin.infer.live.rtp import Receiver, parse_packet
from uod_plugin.infer.live.sdp import Description

# One dive, in frames at 30 a second, with a key frame in every 15.
JOINS, OUTAGE, LOSSY, SHRINKS, ENDS = 7, range(50, 170), range(240, 330), 360, 390
DIVES = list(product(("ffmpeg", "gstreamer"), ("h264", "h265"), ("own", "3.6")))
WATCH = """
import json, sys
from runner import LiveSource
for frame in LiveSource(sys.argv[1], kept=1000, say=lambda text: print(json.dumps(text), flush=True)):
    bits = frame.image[8, 8:96:16, 1].tolist()
    print(json.dumps([frame.time_s, frame.is_damaged, frame.image.shape, bits]), flush=True)
"""


@pytest.fixture(autouse=True)
def patient_decoder(monkeypatch):
    """On a busy computer it would skip frames."""
    monkeypatch.setattr(decoding, "STALE_S", 600)


def loss(frame):
    return 1 if frame < JOINS or frame in OUTAGE else 0.02 * (frame in LOSSY)


@pytest.fixture(scope="module")
def grainy(reef):
    """Grain gives each frame some ten packets."""
    rng = np.random.default_rng(0)
    return [cv2.add(picture, rng.integers(0, 24, (*picture.shape[:2], 1), np.uint8).repeat(3, 2)) for picture in reef]


@pytest.fixture(scope="module")
def dives(tmp_path_factory, cameras, interpreter, squares_bundle, grainy):
    """What a board's `LiveSource` gives and says in each of the `DIVES`, which run side by side."""
    folder, small = tmp_path_factory.mktemp("dives"), [picture[:96, :160] for picture in grainy]
    parts = [(grainy, SHRINKS // 60), (small, 20)]
    files = {codec: cameras.film(folder / f"{codec}.ts", codec, parts) for codec in ("h264", "h265")}

    def dive(sender, codec, version):
        port, frames = cameras.free_port(), []
        command = interpreter(version), "-c", WATCH, f"udp://127.0.0.1:{port}"
        with cameras.running(*command, cwd=squares_bundle, stdout=subprocess.PIPE) as board, cameras.tether(
            port, loss
        ) as way:
            lines = map(json.loads, board.stdout)
            said = [next(lines)]  # the sender starts only once the board has said that it waits
            with cameras.sending(sender, files[codec], way, codec):
                for line in lines:
                    (said if isinstance(line, str) else frames).append(line)
                    if sum(shape[0] == 96 for _, _, shape, _ in frames) > ENDS - SHRINKS:
                        break
        return frames, said

    with ThreadPoolExecutor(len(DIVES)) as pool:
        return {case: pool.submit(dive, *case) for case in DIVES}


def shown(bits):
    return sum((level > 127) << bit for bit, level in enumerate(bits))


@pytest.mark.parametrize("case", DIVES, ids="-".join)
def test_a_late_start_an_outage_lost_packets_and_a_new_size(dives, case):
    frames, said = dives[case].result()
    assert "no video has arrived; waiting" in said[0] and "connected after" in said[-1]
    assert shown(frames[0][3]) == 15  # the first key frame after it joins
    # Times are the camera's within a quarter of a second, so they tell which turn of the 60 numbers a frame is from.
    whole = []
    for time_s, is_damaged, shape, bits in frames:
        about = (whole[-1][0] + (time_s - whole[-1][1]) * 30) if whole else 15
        if not is_damaged:
            whole.append((round((about - shown(bits)) / 60) * 60 + shown(bits), time_s, shape))
            assert max(min(level, 255 - level) for level in bits) < 40  # nothing grey or smeared passes for whole
    numbers = [number for number, _, _ in whole]
    assert numbers == sorted(set(numbers))
    assert not set(numbers) & set(range(OUTAGE.start, 180))
    for key_frame in (180, LOSSY.stop, SHRINKS):
        assert min(number for number in numbers if number >= key_frame) < key_frame + 60
    assert all(shape == ([140, 240, 3] if number < SHRINKS else [96, 160, 3]) for number, _, shape in whole)
    assert 20 < sum(is_damaged for _, is_damaged, _, _ in frames) <= len(LOSSY) + 16
    if case[2] == "own":
        steps = np.diff([time_s for _, time_s, _ in whole[:30]]) / np.diff(numbers[:30])
        assert steps == pytest.approx(1 / 30, abs=0.006)


def take(frames, count):
    return list(islice(frames, count))


def test_a_restarted_sender_is_followed_also_with_the_other_codec(cameras, reef, reef_stream, tmp_path):
    port, other = cameras.free_port(), cameras.film(tmp_path / "b.ts", "h265", [([p[:96] for p in reef], 30)], 2)
    (tmp_path / "rov.sdp").write_text(
        f"\ufeffv=0\r\nc=IN IP4 127.0.0.1\r\nm=audio 9 RTP/AVP 0\r\nm=video {port} RTP/AVP 96\r\na=rtpmap:96 h264/90000"
    )
    with Recorder(tmp_path / "dive.mkv", print) as recorder:
        with closing(iter(LiveSource(str(tmp_path / "rov.sdp"), 60, recorder=recorder, kept=1000))) as frames:
            with cameras.sending("ffmpeg", reef_stream, port):
                assert take(frames, 5)[-1].image.shape == (140, 240, 3)
            with cameras.sending("gstreamer", other, port, "h265"):
                later = take((frame for frame in frames if frame.image.shape[0] == 96), 14)
        places = [recorder.place(frame.time_s, frame.image.shape[:2]) for frame in later]
    numbers = [cameras.number_of(frame.image) for frame in later]
    assert numbers == list(range(numbers[0], numbers[0] + 14))  # in order, though they have B-frames
    with av.open(str(tmp_path / "dive-2.mkv")) as video:
        kept = {round(frame.time, 3): frame.to_ndarray(format="bgr24") for frame in video.decode()}
    assert {name for name, _ in places} == {"dive-2.mkv"}
    assert all(np.array_equal(kept[round(time_s, 3)], frame.image) for (_, time_s), frame in zip(places, later))


@pytest.mark.parametrize(("codec", "transport"), [("h264", "UDP"), ("h265", "TCP")])
def test_an_rtsp_camera_is_asked_again_after_an_outage(cameras, reef, tmp_path, codec, transport):
    port, said = cameras.free_port(socket.SOCK_STREAM), []
    files = [cameras.film(tmp_path / f"{side}.ts", codec, [([p[:side] for p in reef], 30)]) for side in (140, 96)]
    with cameras.rtsp_camera(files[0], port, codec, transport) as camera:
        with pytest.raises(UodError, match=f"^rtsp://127.0.0.1:{port}: gives no frames: the camera answers 401"):
            next(iter(LiveSource(camera.url.replace("cret", "ven"))))
        frames = iter(LiveSource(camera.url, 60, kept=1000, say=said.append))
        assert [cameras.number_of(frame.image) for frame in take(frames, 10)] == list(range(10))
        if transport == "TCP":  # a pulled cable leaves the connection open
            camera.send_signal(signal.SIGSTOP)
            cameras.wait_for(lambda: said)
    cameras.wait_for(lambda: said)
    with cameras.rtsp_camera(files[1], port, codec, transport), closing(frames):
        assert cameras.number_of(next(frame for frame in frames if frame.image.shape[0] == 96).image) == 0
    assert "connecting again" in said[0] and "connected after" in said[-1] and "cret" not in str(said)


def test_parameter_sets_come_from_the_sdp_file_and_are_asked_for_without_it(cameras, reef, write_video, tmp_path):
    port, video = cameras.free_port(), write_video(tmp_path / "a.mp4", reef)
    target = f"rtp://127.0.0.1:{port}?localaddr=127.0.0.1"
    options = "-v error -re -stream_loop 60 -i".split(), "-c copy -f rtp -sdp_file".split()  # noqa: SIM905
    with cameras.running("ffmpeg", *options[0], video, *options[1], tmp_path / "a.sdp", target):
        cameras.wait_for(lambda: (tmp_path / "a.sdp").exists() and (tmp_path / "a.sdp").stat().st_size)
        with closing(iter(LiveSource(str(tmp_path / "a.sdp"), 60))) as frames:
            assert next(frames).image.shape == (140, 240, 3)

        def stop_at_advice(text):
            raise UodError(text)

        with pytest.raises(UodError, match="has no parameter sets; give its SDP file"):
            next(iter(LiveSource(f"udp://127.0.0.1:{port}", say=stop_at_advice)))


def test_a_transport_stream_over_udp_is_left_to_opencv(cameras, reef_stream):
    port = cameras.free_port()
    command = "ffmpeg", "-v", "error", "-re", "-i", reef_stream, "-c", "copy", "-f", "mpegts"
    source = LiveSource(f"udp://127.0.0.1:{port}?localaddr=127.0.0.1", 60)
    with cameras.running(*command, f"udp://127.0.0.1:{port}?localaddr=127.0.0.1"), closing(iter(source)) as frames:
        assert next(frames).image.shape == (140, 240, 3)


def test_a_port_that_is_taken_or_missing_and_a_file_without_video_are_named(tmp_path):
    with udp.listen("127.0.0.1", 0) as other, pytest.raises(UodError, match="another program listens on this port"):
        next(iter(LiveSource(f"udp://127.0.0.1:{other.getsockname()[1]}")))
    (tmp_path / "sound.sdp").write_text("v=0\nm=audio 5600 RTP/AVP 0\n")
    for name, cause in [
        ("udp://127.0.0.1", "needs an address and a port"),
        ("udp://127.0.0.1:99999", "needs an address and a port"),
        (tmp_path / "sound.sdp", r"sound.sdp: describes no H.264 or H.265 video"),
        (tmp_path / "absent.sdp", r"absent.sdp: No such file"),
    ]:
        with pytest.raises(UodError, match=cause):
            LiveSource(str(name))


@pytest.fixture(scope="module")
def packets(tmp_path_factory, cameras, grainy):
    """Two seconds of FFmpeg's RTP, with sequence numbers that wrap round."""
    file = cameras.film(tmp_path_factory.mktemp("packets") / "a.ts", "h264", [(grainy, 1)])
    with udp.listen("127.0.0.1", 0) as listener:
        target = f"rtp://127.0.0.1:{listener.getsockname()[1]}?localaddr=127.0.0.1&rtcpport={cameras.free_port()}"
        command = "ffmpeg", "-v", "error", "-readrate", "4", "-i", file, "-c", "copy", "-f", "rtp", target
        with cameras.running(*command, stdout=subprocess.DEVNULL) as sender:
            heard = []
            while sender.poll() is None or not heard or heard[-1]:
                heard.append(b"")
                with suppress(socket.timeout):
                    heard[-1] = listener.recv(2048)
    parsed = [parse_packet(data, 0.0) for data in heard if data]
    return [packet._replace(sequence=(place - 50) % 65536) for place, packet in enumerate(parsed)]


def coded(packets):
    receiver = Receiver(Description("127.0.0.1", 0))
    return [frame for packet in packets for frame in receiver.push(packet)]


def test_packets_that_are_swapped_doubled_or_another_camera_s_change_nothing(packets):
    swapped = [packets[0], *(packets[1:][place ^ 1] for place in range((len(packets) - 1) // 2 * 2)), packets[-1]]
    crowded = [one for packet in swapped for one in (packet, packet, packet._replace(sender=7, stamp=1))]
    assert len(coded(packets)) == 60 and coded(crowded) == coded(packets)


def test_damaged_packets_stop_nothing(packets):
    rng, frames = np.random.default_rng(0), []
    broken = [
        packet._replace(payload=rng.bytes(rng.integers(0, 6)) if place % 2 else packet.payload[: rng.integers(0, 5)])
        if 20 < place < len(packets) // 2 and rng.random() < 0.3
        else packet
        for place, packet in enumerate(packets)
    ]
    with closing(decoding.Decoding(frames.append, print)) as decoder:
        for frame in coded(broken):
            decoder.push(frame)
    assert frames[-1].image.shape == (140, 240, 3) and not frames[-1].is_damaged


def test_a_decoder_that_falls_behind_skips_to_a_key_frame(cameras, packets, monkeypatch):
    monkeypatch.setattr(decoding, "STALE_S", 0)
    frames, may_go_on, (first, *rest) = [], threading.Event(), coded(packets)
    with closing(decoding.Decoding(lambda frame: (frames.append(frame), may_go_on.wait()), print)) as decoder:
        decoder.push(first)
        cameras.wait_for(lambda: frames)
        for frame in rest:
            decoder.push(frame)
        may_go_on.set()
        cameras.wait_for(lambda: len(frames) >= 16)
    assert [cameras.number_of(frame.image) for frame in frames] == [0, *range(45, 60)]


@pytest.mark.parametrize("jump_s", [3e8, -600])
def test_a_recording_lines_up_when_the_clock_is_set_between_key_frames(cameras, packets, tmp_path, jump_s):
    """A board without a battery learns the time only once it has a network."""
    frames, places = [f._replace(time_s=1.5e9 + n / 30 + jump_s * (n >= 20)) for n, f in enumerate(coded(packets))], []
    with Recorder(tmp_path / "dive.mkv", print) as recorder:
        for frame in frames:
            recorder.add_coded(frame)
            places.append(recorder.place(frame.time_s, (140, 240)))
    with av.open(str(tmp_path / "dive.mkv")) as video:
        kept = [(frame.time, cameras.number_of(frame.to_ndarray(format="bgr24"))) for frame in video.decode()]
    assert np.array(kept) == pytest.approx(np.array([(n / 30, n) for n in range(60)]), abs=0.001)
    assert places == [("dive.mkv", pytest.approx(n / 30, abs=0.001)) for n in range(60)]


def test_the_jetson_s_pipeline_runs_in_gstreamer_with_software_in_the_place_of_its_hardware(cameras, packets, tmp_path):
    frames = coded(packets)
    assert frames[0].codec is H264
    clusters = [matroska.cluster(matroska.frame_data(one), n / 30, one.is_key) for n, one in enumerate(frames)]
    (tmp_path / "a.mkv").write_bytes(decoding.pipe_header(frames[0]) + b"".join(clusters))
    with (tmp_path / "a.mkv").open("rb") as file:
        pipeline = decoding.jetson_pipeline(frames[0], file.fileno()).partition("appsink")[0] + "fdsink"
        words = pipeline.replace("nvv4l2decoder", "avdec_h264").replace("nvvidconv", "videoconvert").split()
        with cameras.running("gst-launch-1.0", "-q", *words, pass_fds=[file.fileno()], stdout=subprocess.PIPE) as run:
            pictures = np.frombuffer(run.stdout.read(), np.uint8).reshape(-1, 140, 240, 3)
    assert list(map(cameras.number_of, pictures)) == list(range(60))


def test_a_hardware_decoder_that_fails_gives_way_to_the_cpu(cameras, packets, monkeypatch):
    monkeypatch.setattr(decoding, "has_jetson_decoder", lambda: True)
    frames, said = [], []
    with closing(decoding.Decoding(frames.append, said.append)) as decoder:
        cameras.wait_for(lambda: decoder.push(coded(packets)[0]._replace(is_first=False)) or frames)
    assert cameras.number_of(frames[0].image) == 0 and "so the CPU decodes it" in said[0]
