"""From a video file to boxes: our routes with a checkpoint against stock `yolo predict` with YOLO26n in PyTorch.

    python benchmarks/deploy_speed.py uod-aquarium.pt ../shared/data/aquarium/data.yaml VIDEO --work runs/speed

Every route is a real command on the whole video, timed from its first frame's line of output to its last, so that
start-up is left out. The routes take turns. YOLO26n is untrained, with the same classes: it finds no boxes, which
favours it. Exports are kept in `--work` and used again. It fails if the fastest route is not `--target` times stock.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from deploy_networks import untrained
from ultralytics import YOLO

from uod_plugin.deploy.exporting import export_into, load_detector, shape_for
from uod_plugin.deploy.runner.letterbox import Letterbox
from uod_plugin.deploy.runner.pipeline import cores
from uod_plugin.deploy.runner.recording import Recording
from uod_plugin.integration.lookup import located

EXPORTS = {
    "OpenVINO INT8": ("model_int8_openvino_model", {"format": "openvino", "quantize": 8}),
    "OpenVINO": ("model_openvino_model", {"format": "openvino"}),
    "ONNX Runtime FP32": ("model.onnx", {"format": "onnx"}),
}
STOCK = "YOLO26n, stock `yolo predict`, PyTorch FP32"
# Ultralytics sets PyTorch's threads to one less than the cores, whatever the environment says.
# Under any name but `yolo` it would also keep every frame's result, and be slower for that.
ALL_THREADS = (
    "import sys; sys.argv[0] = 'yolo';"
    "from ultralytics.utils import torch_utils; from ultralytics.cfg import entrypoint;"
    f"torch_utils.NUM_THREADS = {cores()}; entrypoint()"
)
FRAME_LINE = re.compile(r'\{"frame"|.*\(frame \d+')


def prepare(args: argparse.Namespace) -> int:
    """Put both checkpoints and their exports in the work folder, and return the long side."""
    ours = load_detector(args.model)
    image = next(iter(Recording(args.video))).image
    shape = shape_for(ours, image.shape[:2], None)
    for name in ("ours", "stock"):
        folder = args.work / name
        folder.mkdir(parents=True, exist_ok=True)
        if name == "ours":
            shutil.copyfile(located(args.model), folder / "model.pt")
        elif not (folder / "model.pt").exists():
            stock = YOLO("yolo26n.yaml")
            stock.model = untrained("yolo26n.yaml", len(ours.names), torch.from_numpy(Letterbox(image, shape).tensor()))
            stock.save(folder / "model.pt")
        for file, arguments in EXPORTS.values():
            if not (folder / file).exists():
                few = {"fraction": 16} if name == "stock" and "quantize" in arguments else {}
                export_into(folder, load_detector(folder / "model.pt"), shape, args.data, **arguments, **few)
    return max(shape)


def routes(work: Path, video: Path, imgsz: int, title: str) -> dict:
    """Each route's command, and whether the plugin is on."""
    yolo = [Path(sys.executable).with_name("yolo")]
    predict = ["predict", f"source={video}", "save=False", "device=cpu"]
    stock, ours = (f"model={work / name / 'model.pt'}" for name in ("stock", "ours"))
    found = {
        STOCK: ([*yolo, *predict, stock, f"imgsz={imgsz}"], False),
        f"{STOCK}, {cores()} threads": ([sys.executable, "-c", ALL_THREADS, *predict, stock, f"imgsz={imgsz}"], False),
        f"{title}, `yolo predict`, PyTorch FP32": ([*yolo, *predict, ours, f"imgsz={imgsz}"], True),
    }
    int8 = work / "ours" / EXPORTS["OpenVINO INT8"][0]
    found[f"{title}, `yolo predict`, OpenVINO INT8"] = ([*yolo, *predict, f"model={int8}"], True)
    for runtime, (file, _) in EXPORTS.items():
        for label, name in ((title, "ours"), ("YOLO26n", "stock")):
            command = [sys.executable, "-m", "uod_plugin.deploy.runner", video, "--model", work / name / file]
            found[f"{label}, runner, {runtime}"] = (command, True)
    return found


def rate(command: list, plugin: bool) -> tuple:
    """Frames a second, frames, and the whole command's seconds."""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    environment.update(UOD_PLUGIN=str(int(plugin)), PYTHONUNBUFFERED="1", YOLO_OFFLINE="true")
    start_s = time.perf_counter()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as run:
        arrivals = [time.perf_counter() for line in run.stdout if FRAME_LINE.match(line)]
    if run.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]), len(arrivals), time.perf_counter() - start_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "data", "video"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3, help="0 only exports")
    parser.add_argument("--only", default="", help="beside stock, only the routes with this in their name")
    parser.add_argument("--name", default="YOLO-UOD", help="of the model, in the table")
    parser.add_argument("--target", type=float, default=2)
    args = parser.parse_args()

    commands = routes(args.work, args.video, prepare(args), args.name)
    commands = {name: command for name, command in commands.items() if STOCK in name or args.only in name}
    rounds = [{name: rate(*command) for name, command in commands.items()} for _ in range(args.rounds)]
    if not rounds:
        return
    (args.work / "rounds.json").write_text(json.dumps(rounds, indent=1))
    fps = {name: statistics.median(turn[name][0] for turn in rounds) for name in commands}
    stock, stock_threaded = list(fps.values())[:2]
    print(
        f"| route | frames/s (range) | ÷ stock | ÷ stock on {cores()} threads | whole command, s |\n" + "|---" * 5 + "|"
    )
    for name, median in fps.items():
        rates, counts, seconds = zip(*(turn[name] for turn in rounds))
        if set(counts) != {rounds[0][STOCK][1]}:
            sys.exit(f"{name}: gave {counts} frames, and stock {rounds[0][STOCK][1]}")
        ratios = f"{median / stock:.2f} | {median / stock_threaded:.2f}"
        spread = f"{min(rates):.0f}–{max(rates):.0f}"
        print(f"| {name} | {median:.1f} ({spread}) | {ratios} | {statistics.median(seconds):.1f} |")
    best = max(median for name, median in fps.items() if name.startswith(args.name))
    if best < args.target * stock:
        sys.exit(f"the fastest route is {best / stock:.2f} times stock, short of {args.target}")


if __name__ == "__main__":
    main()
