from fractions import Fraction

import av
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.video import VideoReader, VideoWriter

TEAL = np.full((33, 65, 3), (180, 140, 30), np.uint8)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_times_colours_and_pixel_shape_are_kept(tmp_path, suffix):
    path, times = tmp_path / f"a.{suffix}", [0, 0.033, 0.1, 0.11, 2.5, 2.533]
    with VideoWriter(path, 30000 / 1001, Fraction(4, 3)) as writer:
        for time_s in times:
            writer.write(TEAL, time_s)
    with av.open(str(path)) as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(times, abs=1e-3)
    with VideoReader(path) as video:
        images = [frame.image for frame in video]
    assert images[-1].shape == (34, 66, 3)
    assert images[-1][9, 9] == pytest.approx([180, 140, 30], abs=4)
    assert (video.losses, video.pixel_aspect) == ([], Fraction(4, 3))


@pytest.mark.parametrize("times, cause", [([0, 1, 1], "rise"), ([], "no frames")])
def test_a_failed_write_leaves_nothing(tmp_path, times, cause):
    with pytest.raises(UodError, match=cause), VideoWriter(tmp_path / "a.mp4", 30) as writer:
        for time_s in times:
            writer.write(TEAL, time_s)
    assert list(tmp_path.iterdir()) == []
