"""`uod bench`: time from a video file to boxes."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, List, Optional

import typer

from uod_plugin.common.console import print_table, say
from uod_plugin.common.errors import UodError

if TYPE_CHECKING:
    from uod_plugin.evaluate.timing import Timing


def bench(
    models: List[Path] = typer.Argument(..., help="Checkpoints, model YAMLs, ONNX files, OpenVINO folders or engines."),
    source: Path = typer.Option(..., help="A video."),
    runtime: str = typer.Option("torch", help="Where checkpoints and YAMLs run: torch, onnx or openvino."),
    quantize: Optional[int] = typer.Option(None, help="8 to run checkpoints in INT8; needs --data."),
    data: Optional[Path] = typer.Option(None, help="The dataset YAML whose train images calibrate INT8."),
    imgsz: Optional[int] = typer.Option(
        None, min=32, max=4096, help="The input's long side; by default the first model's."
    ),
    frames: int = typer.Option(100, min=1, help="Frames a round."),
    rounds: int = typer.Option(3, min=1, help="Turns that each model takes."),
    threads: Optional[int] = typer.Option(None, min=1, help="CPU threads; by default one a core."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON instead of a table."),
) -> None:
    """Time decoding, preparation, network and boxes, the whole rate and peak memory, with the models taking turns."""
    from uod_plugin.evaluate.timing import time_models

    timings = time_models(
        models,
        source,
        runtime=runtime,
        quantize=quantize,
        data=data,
        imgsz=imgsz,
        frames=frames,
        rounds=rounds,
        threads=threads,
    )
    if as_json:
        typer.echo(json.dumps([dataclasses.asdict(timing) for timing in timings], indent=2))
    else:
        header = "model", "runtime", "input", "decode", "prepare", "network", "boxes", "frames/s (range)", "peak MB"
        print_table(header, map(_row, timings), left=2)
        first = timings[0]
        say(f"Stages: ms a frame, one at a time. Rate: overlapped, {first.frames} frames, threads: {first.threads}.")
    if timings[0].losses:
        raise UodError(f"{source}: {'; '.join(timings[0].losses)}. The times are for what could be read.")


def _row(one: Timing) -> list[str]:
    stages = (f"{ms:.2f}" for ms in (one.decode_ms, one.prepare_ms, one.network_ms, one.boxes_ms))
    rate = f"{one.fps:.1f} ({one.fps_range[0]:.0f}-{one.fps_range[1]:.0f})"
    size = f"{one.input_shape[1]}x{one.input_shape[0]}"
    return [one.model, f"{one.runtime}, {one.precision}", size, *stages, rate, f"{one.peak_mb:.0f}"]
