import struct

import av
import cv2
import numpy as np
import pytest

from uod_plugin.video import VideoReader
from uod_plugin.video.frame import CAN_MAP_HDR

pytestmark = pytest.mark.parametrize("version", ["3.6", "3.8", "own"])


@pytest.fixture
def run(on_board, version, bundle):
    return lambda video, ok=True: on_board(version, bundle / "run.py", video, ok=ok)


@pytest.fixture
def pictures(scenes):
    return scenes * 5


@pytest.mark.parametrize("name", ["hole.mp4", "hole.mkv"])
def test_it_reads_past_damage_and_reports_it(run, version, write_video, pictures, tmp_path, name):
    video = write_video(tmp_path / name, pictures)
    data = bytearray(video.read_bytes())
    data[len(data) // 2 : len(data) // 2 + len(data) // 20] = bytes(len(data) // 20)
    video.write_bytes(data)
    done = run(video, ok=False)
    assert 45 < len(done.frames) < 60
    assert f"{name}: " in done.stderr and f"{len(done.frames)} frames could be read, of the 60" in done.stderr
    if version == "3.6":  # JetPack 4's OpenCV reads no times
        assert "after a loss are too low" in done.stderr
    else:
        assert (done.frames[-1]["frame"], done.frames[-1]["time_s"]) == (59, 2.36)


def test_a_truncated_file_gives_what_it_has_and_fails(run, write_video, pictures, tmp_path):
    video = write_video(tmp_path / "cut.avi", pictures, "mpeg4")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    done = run(video, ok=False)
    assert 20 < len(done.frames) < 35 and "of the 60 that it states" in done.stderr


@pytest.mark.parametrize("name", ["cut.ts", "cut.m2ts"])
def test_a_transport_stream_that_ends_within_a_packet_fails(run, write_video, pictures, tmp_path, name):
    video = write_video(tmp_path / name, pictures[:12])
    video.write_bytes(video.read_bytes()[:-1000])
    assert "it was cut short" in run(video, ok=False).stderr


@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
def test_a_variable_rate_keeps_every_frame_and_its_time(run, write_video, pictures, tmp_path, codec):
    times_ms = [40 * n if n < 12 else 480 + 120 * (n - 12) for n in range(24)]
    frames = run(write_video(tmp_path / "sjø.mp4", pictures[:24], codec, times_ms)).frames
    expected = [(n, ms / 1000) for n, ms in enumerate(times_ms)]
    assert [(frame["frame"], frame["time_s"]) for frame in frames] == expected


def test_joined_files_give_all_frames_at_rising_times(run, write_video, pictures, tmp_path):
    half = write_video(tmp_path / "half.ts", pictures[:24]).read_bytes()
    (tmp_path / "joined.ts").write_bytes(half * 2)
    times = [frame["time_s"] for frame in run(tmp_path / "joined.ts").frames]
    assert times == pytest.approx(np.arange(48) / 25)


def test_rotation_metadata_is_heeded(run, write_video, scenes, expected, assert_same_boxes, tmp_path):
    on_its_side = [cv2.rotate(scene, cv2.ROTATE_90_COUNTERCLOCKWISE) for scene in scenes]
    video = write_video(tmp_path / "turned.mov", on_its_side, "png")
    data = bytearray(video.read_bytes())
    at = data.rindex(b"tkhd") + 44
    data[at : at + 20] = struct.pack(">5i", 0, 65536, 0, -65536, 0)  # a quarter turn clockwise, by ISO 14496-12
    video.write_bytes(data)
    assert_same_boxes(run(video).frames, expected)


def test_a_hole_in_joined_files_is_a_loss(run, version, write_video, pictures, tmp_path):
    if version == "3.6":
        pytest.skip("JetPack 4's OpenCV reads no times, so it cannot see this")
    whole = write_video(tmp_path / "whole.ts", pictures).read_bytes()
    packets = len(whole) // 188
    (tmp_path / "joined.ts").write_bytes(whole[: packets // 3 * 188] + whole[packets // 2 * 188 :] + whole)
    assert "frames are missing" in run(tmp_path / "joined.ts", ok=False).stderr


def test_a_transport_stream_that_begins_late_fails(run, version, write_video, pictures, tmp_path):
    if version == "3.6":
        pytest.skip("JetPack 4's OpenCV reads no times, so it cannot see this")
    whole = write_video(tmp_path / "whole.ts", pictures)
    with av.open(str(whole)) as container:
        packets = [packet for packet in container.demux() if packet.size]
    (tmp_path / "late.ts").write_bytes(whole.read_bytes()[packets[1].pos :])
    key = next(packet for packet in packets[1:] if packet.is_keyframe)
    lost_s = float((key.pts - packets[1].pts) * key.time_base)
    done = run(tmp_path / "late.ts", ok=False)
    assert f"its first {lost_s:.2f} s" in done.stderr
    assert (done.frames[0]["frame"], done.frames[0]["time_s"]) == (round(lost_s * 25), pytest.approx(lost_s))


def test_a_raw_stream_that_begins_late_has_true_times_and_fails(run, write_video, pictures, tmp_path):
    with av.open(str(tmp_path / "whole.h264"), "w") as container:
        stream = container.add_stream(
            "libx264", rate=30, options={"x264-params": "keyint=10:scenecut=0:bframes=0:cqm=jvt"}
        )
        stream.height, stream.width = pictures[0].shape[:2]
        frames = [av.VideoFrame.from_ndarray(picture, format="bgr24") for picture in pictures[:20]]
        packets = [bytes(packet) for frame in (*frames, None) for packet in stream.encode(frame)]
    (tmp_path / "late.h264").write_bytes(b"".join(packets[3:]))
    done = run(tmp_path / "late.h264", ok=False)
    assert "its first 7 frames" in done.stderr
    assert [frame["frame"] for frame in done.frames] == list(range(7, 17))
    assert [frame["time_s"] for frame in done.frames] == pytest.approx(np.arange(7, 17) / 30, abs=1e-3)


@pytest.mark.skipif(not CAN_MAP_HDR, reason="needs PyAV 17")
@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_hdr_has_the_colours_of_the_desktop_s_reader(on_board, version, bundle, tmp_path, transfer):
    """The first patch is 27 cd/m2 by BT.2100, which BT.1886 shows as 110 if white is 203."""
    patches = np.array([(400, 512, 512), (380, 530, 496), (440, 490, 506), (300, 520, 520)], np.uint16)
    video = tmp_path / "hdr.mp4"
    with av.open(str(video), "w") as container:
        options = {"colorspace": "bt2020nc", "color_primaries": "bt2020", "color_trc": transfer, "qp": "1"}
        stream = container.add_stream("libx264", rate=30, options=options, width=128, height=32, pix_fmt="yuv420p10le")
        frame = av.VideoFrame(128, 32, "yuv420p10le")
        for values, plane in zip(patches.T, frame.planes):
            row = np.resize(np.repeat(values, plane.width // 4), plane.line_size // 2)
            plane.update(np.tile(row, plane.height).tobytes())
        container.mux(stream.encode(frame) + stream.encode(None))
    with VideoReader(video) as reader:
        wanted = next(iter(reader)).image[16, 16::32]
    assert wanted[0] == pytest.approx([110] * 3, abs=1)
    script = tmp_path / "colours.py"
    script.write_text(
        f"import pathlib, sys; sys.path.insert(0, {str(bundle)!r})\n"
        "from runner.deploy.runner.video_file import VideoFile\n"
        "print(*next(iter(VideoFile(pathlib.Path(sys.argv[1])))).image[16, 16::32].ravel(), file=sys.stderr)"
    )
    found = on_board(version, script, video).stderr.split()[-12:]
    assert list(map(int, found)) == pytest.approx(wanted.ravel().tolist(), abs=8)
