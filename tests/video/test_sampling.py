"""Samples are the frames that decoding everything gives, for less work, and losses among them are still found."""

import itertools

import av
import numpy as np
import pytest

from uod_plugin.video import Sampling, VideoReader, hardware, reader

KINDS = {
    "b-frames.mp4": {"params": ":keyint=30"},
    "none.mp4": {"params": ":keyint=30:bframes=0"},
    "open.mp4": {"params": ":open-gop=1"},
    "refreshed.mp4": {"params": ":intra-refresh=1:bframes=0"},
    "interlaced.mp4": {"params": ":interlaced=1"},
    "hevc.mp4": {"codec": "libx265"},
    "closed hevc.mp4": {"codec": "libx265", "params": ":open-gop=0:keyint=30:temporal-layers=3"},
    "variable.mp4": {"times_ms": [0, *itertools.accumulate([33, 67, 20] * 80)]},
    "a.mkv": {},
    "a.ts": {"params": ":open-gop=1"},
    "a.avi": {},
    "a.h264": {},
    "a.mpg": {"codec": "mpeg2video"},
}


def read(path, sampling=None, threads=2):
    with VideoReader(path, threads) as video:
        return [(f.index, f.time_s, f.image) for f in (video.samples(sampling) if sampling else video)], video


@pytest.mark.parametrize("name", KINDS)
def test_samples_are_those_of_a_full_decode_to_the_last_bit(film, tmp_path, name):
    path = film(tmp_path / name, 240, **KINDS[name])
    whole, _ = read(path)
    for fps, start_s, end_s in ((3, 0, np.inf), (2.3, 4.51, 6.9), (0.4, 2.2, 99), (30, 7.5, 7.6)):
        firsts = {int((frame[1] + 0.002) * fps): frame for frame in reversed(whole)}
        wanted = [frame for _, frame in sorted(firsts.items()) if start_s <= frame[1] + 0.002 < end_s]
        found, video = read(path, Sampling(fps, start_s, end_s))
        assert [frame[0] for frame in found] == [frame[0] for frame in wanted] != []
        assert all(a[1] == pytest.approx(b[1]) and np.array_equal(a[2], b[2]) for a, b in zip(found, wanted))
        assert (video.losses, video.frames_found) == ([], sum(start_s <= f[1] + 0.002 < end_s for f in whole))


@pytest.mark.parametrize(("name", "most"), [("b-frames.mp4", 0.5), ("none.mp4", 0.8), ("hevc.mp4", 0.8)])
def test_frames_that_no_sample_needs_are_not_decoded(film, tmp_path, name, most):
    path = film(tmp_path / name, 240, **KINDS[name])
    assert read(path, Sampling(3))[1].frames_decoded < most * 240
    assert read(path, Sampling(3, 6, 7))[1].frames_decoded < 90


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_hole_is_found_wherever_it_lies_in_the_stretch_and_only_there(film, number_on, tmp_path, suffix):
    path = film(tmp_path / f"a.{suffix}", params=":keyint=30")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for share in (*rng.uniform(0.43, 0.66, 12), 0.1, 0.9):
        at, size = int(share * len(whole)), int(rng.uniform(0.004, 0.03) * len(whole))
        path.write_bytes(whole[:at] + bytes(size) + whole[at + size :])
        found, video = read(path, Sampling(3, 4, 7))
        wanted = [loss for loss in read(path)[1].losses if loss.end_s > 4 and loss.start_s < 7]
        assert bool(video.losses) == bool(wanted), share
        assert abs(sum(loss.frames for loss in video.losses) - sum(loss.frames for loss in wanted)) <= 2
        if not 0.2 < share < 0.8:
            assert [(index, number_on(image)) for index, _, image in found] == [(n, n) for n in range(120, 210, 10)]


@pytest.mark.parametrize("start_s", [2, 8])
def test_a_truncated_file_loses_the_rest_of_the_stretch(film, tmp_path, start_s):
    path = film(tmp_path / "a.mp4", movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    _, video = read(path, Sampling(3, start_s, 9))
    assert video.losses[-1].end_s == 9 and video.losses[0].start_s == pytest.approx(max(start_s, 4.7), abs=0.4)


def test_a_raw_stream_that_was_joined_late_reports_it_and_keeps_true_times(film, number_on, tmp_path):
    path = film(tmp_path / "a.h264", 40, params=":bframes=0")
    with av.open(str(path)) as container:
        path.write_bytes(b"".join([bytes(packet) for packet in container.demux()][3:]))
    frames, video = read(path)
    assert [(index, round(time_s * 30), number_on(image) - 3) for index, time_s, image in frames] == [
        (n,) * 3 for n in range(7, 37)
    ]
    assert [loss.frames for loss in video.losses] == [7]


@pytest.mark.parametrize("suffix", ["ts", "m2ts"])
@pytest.mark.parametrize("fault", ["zeroed start", "zeroed end", "cut start", "cut start at a unit", "cut end"])
def test_a_loss_at_either_end_of_a_transport_stream_is_reported(film, tmp_path, suffix, fault):
    path = film(tmp_path / f"a.{suffix}", 90)
    whole = path.read_bytes()
    size = len(whole) // 6 // 9024 * 9024 + 9024 + (0 if "unit" in fault else 77)  # 9024 bytes are whole units
    size = 1500 if fault == "zeroed start" else size
    fill = bytes(size * ("zeroed" in fault))
    path.write_bytes(fill + whole[size:] if "start" in fault else whole[:-size] + fill)
    for sampling in (None, Sampling(3)):
        losses = read(path, sampling)[1].losses
        assert losses[0].start_s < 0.1 if "start" in fault else losses[-1].cause == "cut short"


@pytest.mark.parametrize("kind", ["none.mp4", "b-frames.mp4", "open.mp4", "hevc.mp4"])
def test_samples_report_what_a_late_start_loses_wherever_it_was_cut(film, tmp_path, kind):
    whole, path = film(tmp_path / "whole.ts", 60, **KINDS[kind]), tmp_path / "a.ts"
    with av.open(str(whole)) as container:
        packets = [(packet.pos, packet.is_keyframe) for packet in container.demux()][:22]
    for position, is_key in packets:
        path.write_bytes(whole.read_bytes()[position:])
        full, sampled = read(path)[1], read(path, Sampling(1))[1]
        assert full.losses or is_key, position
        assert (sampled.losses, sampled.frames_found) == (full.losses, full.frames_found), position


def test_a_hardware_decoder_is_used_only_if_it_gives_the_same_image(film, tmp_path, monkeypatch):
    path, other, opened = film(tmp_path / "a.mp4", 12), film(tmp_path / "b.mp4", 12, first=777), []

    def open_video(file, accelerator=None):
        opened.append(accelerator)
        if accelerator == "absent":
            raise RuntimeError("no device")
        return av.open(str(other if accelerator == "wrong" else file))

    for module in ("hardware", "packets"):
        monkeypatch.setattr(f"uod_plugin.video.{module}.open_video", open_video)
    monkeypatch.setattr(reader, "LEAST_PIXELS", 1)
    for offered, used in ((["absent", "wrong", "sound"], "sound"), (["absent", "wrong"], None)):
        monkeypatch.setattr(hardware, "_offered", offered.copy)
        with VideoReader(path, hardware=True) as video:
            assert [frame.index for frame in video.samples(Sampling(3))] == [0, 10]
        assert opened[-1] == used
