"""What the benchmarks of whole commands share: their footage, their untrained peers, and their clock."""

import itertools
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import av
import cv2
import numpy as np
import torch
from deploy_memory import repeat
from deploy_networks import untrained
from ultralytics import YOLO

from uod_plugin.video import VideoReader

FPS, PIECE_S = 30, 2


def film(clip: Path, out: Path, seconds: float, height: int = 1080, mbps: float = 12) -> Path:
    """`clip` as 16:9 H.264 at 30 frames a second, with grain to fill the bit rate, and repeated."""
    rng, size, piece = np.random.default_rng(0), (height * 16 // 9, height), out.with_suffix(".piece.mp4")
    with VideoReader(clip) as video, av.open(str(piece), "w") as container:
        rate = {"b": f"{mbps}M", "maxrate": f"{mbps}M", "bufsize": f"{mbps}M"}
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "veryfast", "g": str(FPS), **rate})
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        for frame in itertools.islice(itertools.cycle(video), FPS * PIECE_S):
            image = cv2.add(cv2.resize(frame.to_image(), size), rng.integers(0, 8, (*size[::-1], 3), np.uint8))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode(None))
    return repeat(piece, max(round(seconds / PIECE_S), 1), out)


def untrained_checkpoint(name: str, out: Path) -> Path:
    """Of one class. It takes as long as a trained one, but finds no boxes, which favours it."""
    yolo = YOLO(name)
    yolo.model = untrained(name, 1, torch.rand(2, 3, 128, 128))
    yolo.save(out)
    return out


class Clock:
    """Runs commands in `folder`, which is also their cache. With `cpu` it counts CPU time, for a busy machine."""

    def __init__(self, folder: Path, cpu: bool) -> None:
        self.folder, self.cpu = folder, cpu

    def __call__(self, program: str, *arguments: object, stock: bool = False) -> float:
        """The seconds that a command takes, start-up included. A stock one runs with the plugin off."""
        environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        environment.update(UOD_PLUGIN=str(int(not stock)), YOLO_OFFLINE="true", XDG_CACHE_HOME=str(self.folder))
        command = list(map(str, (Path(sys.executable).with_name(program), *arguments)))
        start_s = self._now_s()
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"failed: {' '.join(command)}\n{done.stderr[-2000:]}")
        self.printed = done.stdout
        return self._now_s() - start_s

    def _now_s(self) -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) if self.cpu else time.perf_counter()
