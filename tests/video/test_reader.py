import itertools
import struct

import av
import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.video import VideoReader, is_video

KINDS = [("mp4", "libx264"), ("mkv", "libx264"), ("ts", "libx264"), ("avi", "mpeg4"), ("avi", "mjpeg")]


def read(path, threads=0):
    with VideoReader(path, threads) as video:
        frames = [(frame.index, frame.time_s, frame.image) for frame in video]
    assert video.frames_decoded == len(frames)
    return (*map(list, zip(*frames)), video.losses)


def zero(path, start, share):
    data = bytearray(path.read_bytes())
    first, count = int(len(data) * start), int(len(data) * share)
    data[first : first + count] = bytes(count)
    path.write_bytes(data)


@pytest.mark.parametrize("suffix, codec", [*KINDS, ("avi", "libx264"), ("mpg", "mpeg2video"), ("h264", "libx264")])
def test_a_sound_video_gives_every_frame_and_no_loss(film, number_on, tmp_path, suffix, codec):
    indices, times, images, losses = read(film(tmp_path / f"a.{suffix}", 40, codec=codec))
    assert indices == [number_on(image) for image in images] == list(range(40))
    assert times == pytest.approx(np.arange(40) / 30, abs=1e-3)
    assert losses == []


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("suffix, codec", KINDS)
def test_a_hole_is_reported_and_later_frames_keep_their_numbers(film, number_on, tmp_path, suffix, codec, threads):
    path = film(tmp_path / f"a.{suffix}", codec=codec)
    zero(path, 0.5, 0.02)
    indices, times, images, (loss,) = read(path, threads)
    assert 280 <= len(indices) < 300
    assert loss.frames == 300 - len(indices)
    assert 4 < loss.start_s < loss.end_s < 5.8
    assert indices[-100:] == [number_on(image) for image in images[-100:]] == list(range(200, 300))
    assert times[-1] == pytest.approx(299 / 30, abs=1e-3)


@pytest.mark.parametrize("suffix, codec", [*KINDS, ("m2ts", "libx264"), ("mpg", "mpeg2video")])
def test_wherever_the_hole_is_every_lost_frame_is_counted(film, tmp_path, suffix, codec):
    path, rng = film(tmp_path / f"a.{suffix}", 150, codec=codec), np.random.default_rng(0)
    whole = path.read_bytes()
    for _ in range(8):
        path.write_bytes(whole)
        zero(path, rng.uniform(0.15, 0.75), rng.uniform(0.003, 0.06))
        with VideoReader(path) as video:
            last = list(video)[-1]
        assert (last.index, sum(loss.frames for loss in video.losses)) == (149, 150 - video.frames_decoded)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_lost_beginning_is_reported(film, number_on, tmp_path, suffix):
    path = film(tmp_path / f"a.{suffix}", 900)
    zero(path, 0.003, 0.2)
    indices, _, images, losses = read(path)
    assert indices[-1] == number_on(images[-1]) == 899
    assert sum(loss.frames for loss in losses) == 900 - len(indices) > 150


@pytest.mark.parametrize("suffix, codec", [("avi", "mpeg4"), ("mkv", "libx264"), ("mp4", "libx264")])
def test_a_truncated_video_gives_what_is_left_and_reports_the_rest(film, tmp_path, suffix, codec):
    path = film(tmp_path / f"a.{suffix}", codec=codec, **({"movflags": "faststart"} if suffix == "mp4" else {}))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    indices, _, _, losses = read(path)
    assert 110 < len(indices) < 160
    assert losses[-1].cause == "cut short"
    assert losses[-1].end_s == pytest.approx(10, abs=0.15)
    assert sum(loss.frames for loss in losses) == pytest.approx(300 - len(indices), abs=3)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "m2ts"])
def test_a_variable_frame_rate_gives_true_times_and_no_loss(film, tmp_path, suffix):
    times_ms = [0, *itertools.accumulate([33] * 99 + [100] * 100 + [2000] + [33, 67, 50] * 33)]
    indices, times, _, losses = read(film(tmp_path / f"a.{suffix}", times_ms=times_ms))
    assert indices == list(range(300))
    assert times == pytest.approx(np.array(times_ms) / 1000, abs=1e-3)
    assert losses == []


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sound_that_outlasts_the_picture_is_no_loss(film, tmp_path, suffix):
    indices, _, _, losses = read(film(tmp_path / f"a.{suffix}", 30, sound_s=3))
    assert (len(indices), losses) == (30, [])


def test_joined_transport_streams_give_all_frames_with_rising_times(film, number_on, tmp_path):
    joined = tmp_path / "joined.ts"
    joined.write_bytes(film(tmp_path / "a.ts").read_bytes() + film(tmp_path / "b.ts", first=300).read_bytes())
    indices, times, images, losses = read(joined)
    assert indices == [number_on(image) for image in images] == list(range(600))
    assert times == pytest.approx(np.arange(600) / 30, abs=1e-3)
    assert losses == []


def test_camcorder_files_and_odd_names_are_read(film, tmp_path, monkeypatch):
    path = film(tmp_path / "a.m2ts", 5).rename(tmp_path / "dive:1 é.MTS")
    monkeypatch.chdir(tmp_path)
    assert is_video(path)
    assert read(path.name)[0] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("content, cause", [(b"", "empty"), (b"not a video" * 99, "Invalid"), (None, "No such file")])
def test_an_unreadable_file_is_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(UodError, match=rf"bad\.mp4.*{cause}"):
        read(tmp_path / "bad.mp4")


@pytest.mark.parametrize(
    "matrix, upright",
    [
        ((0, 1, -1, 0), lambda image: np.rot90(image, -1)),  # as a phone held upright writes it
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda image: np.rot90(image, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_rotation_metadata_is_applied(film, tmp_path, matrix, upright):
    path = film(tmp_path / "a.mp4", 3, first=5)
    stored = read(path)[2][2]
    data = bytearray(path.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    with VideoReader(path) as video:
        frame = list(video)[2]
    assert np.array_equal(frame.image, upright(stored))
    assert frame.shape == frame.image.shape[:2]
    assert frame.scaled(80).shape[:2] == tuple(side // 2 for side in frame.shape)


def test_sampled_frames_keep_their_source_numbers(film, number_on, tmp_path):
    with VideoReader(film(tmp_path / "a.mp4", 15)) as video:
        sampled = [(frame.index, number_on(frame.image)) for frame in itertools.islice(video, 4, None, 5)]
    assert sampled == [(4, 4), (9, 9), (14, 14)]


def test_tags_that_are_not_utf8_do_no_harm(film, tmp_path):
    file = film(tmp_path / "a.mp4", 5)
    assert b"VideoHandler" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler").replace(b"Lavf", b"L\xe9vf"))
    assert len(read(file)[2]) == 5


def test_hd_colours_are_converted_by_their_own_standard(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"colorspace": "bt709", "qp": "0"})
        stream.width = stream.height = 64
        planes = np.repeat(np.uint8([173, 173, 173, 173, 42, 26]), 16 * 64).reshape(96, 64)  # green in BT.709
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")) + stream.encode(None))
    assert read(tmp_path / "a.mp4")[2][0][32, 32] == pytest.approx([0, 255, 0], abs=4)


def test_memory_is_flat_on_a_long_video(film, python, tmp_path):
    script = """
import gc, resource, sys
from uod_plugin.video import VideoReader
gc.disable()
with VideoReader(sys.argv[1]) as video:
    for frame in video:
        frame.image
        if frame.index in (599, 5999):
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    path = film(tmp_path / "a.ts")
    path.write_bytes(path.read_bytes() * 20)
    early, late = map(int, python("-c", script, path).stdout.split())
    assert late < early * 1.05


def test_real_clips_agree_with_opencv(shared):
    clips = sorted((shared / "brackish/dataset/videos").iterdir())
    assert len(clips) == 3
    for clip in clips:
        capture = cv2.VideoCapture(str(clip))
        with VideoReader(clip) as video:
            assert cv2.absdiff(next(iter(video)).image, capture.read()[1]).mean() < 2
            assert [frame.index for frame in video] == list(range(1, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))))
        assert video.losses == []
