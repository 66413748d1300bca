from fractions import Fraction

import av
import numpy as np
import pytest

BITS = 10


def numbered_picture(number, rng):
    """The number in black and white bars, over noise that makes all packets about the same size."""
    picture = np.empty((48, 16 * BITS, 3), np.uint8)
    picture[:32] = np.repeat([255 * (number >> bit & 1) for bit in range(BITS)], 16)[:, None]
    picture[32:] = rng.integers(100, 140, (16, 16 * BITS, 1))
    return picture


@pytest.fixture(scope="session")
def number_on():
    return lambda image: sum(int(image[16, 8 + 16 * bit, 1] > 127) << bit for bit in range(BITS))


@pytest.fixture(scope="session")
def film():
    def write(path, frames=300, times_ms=None, codec="libx264", first=0, sound_s=0, params="", **muxer_options):
        """A 30 fps video of numbered frames, made with PyAV alone."""
        rng = np.random.default_rng(0)
        with av.open(str(path), "w", options=muxer_options) as container:
            options = {  # without cpu-independent, x264 gives other bytes each time on a CPU with AVX-512
                "libx264": {"x264-params": f"cpu-independent=1:b-adapt=0:scenecut=0{params}", "preset": "veryfast"},
                "libx265": {"x265-params": f"log-level=none:pools=none{params}", "preset": "ultrafast"},
            }.get(codec, {})
            stream = container.add_stream(codec, rate=30, options=options)
            stream.width, stream.height = 16 * BITS, 48
            stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            stream.codec_context.gop_size = 10
            stream.codec_context.thread_count = 1
            tick = stream.codec_context.time_base = Fraction(1, 1000 if times_ms else 30)
            sound = container.add_stream("aac", rate=8000) if sound_s else None
            for number, stamp in enumerate(times_ms or range(frames)):
                frame = av.VideoFrame.from_ndarray(numbered_picture(first + number, rng), format="bgr24")
                frame.pts, frame.time_base = stamp, tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
            if sound:
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_s), np.float32), "fltp", "mono")
                silence.sample_rate, silence.pts = 8000, 0
                container.mux(sound.encode(silence) + sound.encode(None))
        return path

    return write
