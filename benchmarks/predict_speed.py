"""`yolo predict` with our checkpoints against stock `yolo predict` with YOLO26n, on 30 s of 1080p, start-up included.

    python benchmarks/predict_speed.py CLIP [--imgsz 640] [--data DATA.yaml]

CLIP is any underwater footage. Each model first runs on 4 s of it, so that the run that is timed is its second.
YOLO26n and YOLO-UOD are untrained unless you give them. Every model computes in FP32; none uses bfloat16.
It fails unless `uod-fish.pt` is twice as fast as stock and YOLO-UOD level with it, or if, on `--data`, our route moves
the mAP50 of `uod-fish.pt` by over 0.3 points from PyTorch's.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from whole_commands import Clock, film, untrained_checkpoint

SCORE = "import sys; from ultralytics import YOLO; print(100 * YOLO(sys.argv[1]).val(data=sys.argv[2], {}).box.map50)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--data", type=lambda name: Path(name).resolve(), help="a dataset of fish")
    for name in ("--stock", "--uod", "--fish"):
        parser.add_argument(name, type=lambda name: Path(name).resolve(), help="a checkpoint")
    parser.add_argument("--cpu", action="store_true", help="count CPU time")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder, fish = Path(scratch), args.fish or "uod-fish.pt"
        clock = Clock(folder, args.cpu)
        short, video = (
            film(args.clip, folder / f"{name}.mp4", s) for name, s in (("short", 4), ("long", args.seconds))
        )
        models = {  # and how many times as fast as stock each must be
            "stock YOLO26n": (args.stock or untrained_checkpoint("yolo26n.yaml", folder / "stock.pt"), 0),
            "`uod-fish.pt`": (fish, 2),
            "YOLO-UOD": (args.uod or untrained_checkpoint("yolo-uod.yaml", folder / "uod.pt"), 1),
        }

        def turn(source: Path) -> list:
            options = f"source={source}", f"imgsz={args.imgsz}", "save=False", "device=cpu"
            return [clock("yolo", "predict", f"model={m}", *options, stock=not goal) for m, goal in models.values()]

        first_s = turn(short)
        seconds = list(map(statistics.median, zip(*(turn(video) for _ in range(args.rounds)))))
        print(f"| model, at {args.imgsz} px | {args.seconds:g} s of video, s | times as fast | first run, on 4 s |")
        print("|---" * 4 + "|")
        for name, time_s, first in zip(models, seconds, first_s):
            print(f"| {name} | {time_s:.1f} | {seconds[0] / time_s:.2f} | {first:.1f} |", flush=True)
        missed = [name for (name, (_, goal)), time_s in zip(models.items(), seconds) if seconds[0] < goal * time_s]

        scores = []
        for route, option in {"PyTorch": "channels_last=True", "our route": ""}.items() if args.data else ():
            time_s = clock("python", "-c", SCORE.format(f"plots=False, device='cpu', {option}"), fish, args.data)
            scores.append(float(clock.printed.split()[-1]))
            print(f"val in {route}: mAP50 {scores[-1]:.2f}, {time_s:.1f} s")
    if scores and abs(scores[0] - scores[1]) > 0.3:
        missed.append("mAP50")
    if missed:
        sys.exit(f"short of the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
