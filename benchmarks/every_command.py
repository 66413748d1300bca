"""Each command with `uod-fish.pt`, on a small and a large input, beside stock Ultralytics with YOLO26n.

    python benchmarks/every_command.py ../shared/data [--jobs predict survey] [--seconds 60 --mbps 45]

Small is 16 Aquarium photos and 2 s of 360p. Large is OBSEA's 226 frames of 1080p and `--seconds` of 1080p. All labels
are made one class, and the videos are from Brackish. Times are those of whole commands, at one input size, once our
cached ONNX copy exists. Stock's peer for `uod eval` is `yolo val`, and for `uod survey` it is `yolo track` on the same
samples. A survey is also set beside decoding alone.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from whole_commands import FPS, Clock, film, untrained_checkpoint

from uod_plugin.data.dataset import read_dataset
from uod_plugin.models.loading import find_model

CLIP = "brackish/dataset/videos/2019-02-22_22-22-16to2019-02-22_22-22-27_1.avi"
JOBS = ("train", "val", "predict", "track", "export", "eval", "survey")
DECODE = """
import av, sys
with av.open(sys.argv[1]) as container:
    container.streams.video[0].thread_type = "AUTO"
    for frame in container.decode(video=0):
        pass
"""


def one_class_copy(source: Path, out: Path, most: int) -> Path:
    splits = read_dataset(source / "data.yaml").splits
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (out / kind / split).mkdir(parents=True)
        for image in sorted(splits[split][0].glob("*.jpg"))[:most]:
            shutil.copyfile(image, out / "images" / split / image.name)
            labels = Path("labels".join(str(image.with_suffix(".txt")).rsplit("images", 1)))
            rows = (line.split()[1:] for line in labels.read_text().splitlines() if line.strip())
            (out / "labels" / split / labels.name).write_text("".join(f"0 {' '.join(row)}\n" for row in rows))
    (out / "data.yaml").write_text(f"path: {out}\ntrain: images/train\nval: images/val\nnames: [fish]\n")
    return out / "data.yaml"


def commands(job: str, data: Path, video: Path, imgsz: int, is_large: bool) -> tuple:
    """Ours and stock's, less the model."""
    common = f"imgsz={imgsz}", "device=cpu"
    watch = f"source={video}", "save=False", *common
    yolo = {
        "train": ("train", f"data={data}", "epochs=1", "plots=False", *common),
        "val": ("val", f"data={data}", *common),
        "predict": ("predict", *watch),
        "track": ("track", *watch, "tracker=bytetrack.yaml"),
        "export": ("export", "format=onnx", f"imgsz={1280 if is_large else imgsz}"),
    }
    own = "--imgsz", imgsz, "--device", "cpu", "--out", data.parent.with_name(f"{job}-{is_large}")
    if job == "eval":
        return ("uod", "eval", "ours.pt", "--data", data, *own), yolo["val"]
    if job == "survey":
        return ("uod", "survey", video, "--model", "ours.pt", "--fps", 3, *own), (
            *yolo["track"],
            f"vid_stride={FPS // 3}",
        )
    return ("yolo", *yolo[job], "model=ours.pt"), yolo[job]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--inputs", nargs="+", choices=("small", "large"), default=("small", "large"))
    parser.add_argument("--model", default="uod-fish.pt")
    parser.add_argument("--imgsz", type=int, default=448)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--mbps", type=float, default=12, help="a GoPro writes 45")
    parser.add_argument("--cpu", action="store_true", help="count CPU time")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder, clock = Path(scratch), Clock(Path(scratch), args.cpu)
        shutil.copyfile(find_model(args.model), folder / "ours.pt")
        untrained_checkpoint("yolo26n.yaml", folder / "stock.pt")
        small = film(args.data / CLIP, folder / "small.mp4", 2, 360, 2)
        clock("uod", "survey", small, "--model", "ours.pt", "--out", "first")
        print("| job | input | ours, s | stock, s | times as fast |\n" + "|---" * 5 + "|")
        for size in args.inputs:
            is_large = size == "large"
            data = one_class_copy(
                args.data / ("obsea" if is_large else "aquarium"), folder / size, 999 if is_large else 8
            )
            video = film(args.data / CLIP, folder / "large.mp4", args.seconds, mbps=args.mbps) if is_large else small
            stock_s = {}
            for job in args.jobs:
                ours, stock = commands(job, data, video, args.imgsz, is_large)
                ours_s = clock(*ours)
                stock_s[stock] = stock_s.get(stock) or clock("yolo", *stock, "model=stock.pt", stock=True)
                peers = {job: stock_s[stock]}
                if job == "survey" and is_large:
                    peers["survey, beside decoding alone"] = clock("python", "-c", DECODE, video, stock=True)
                for name, peer_s in peers.items():
                    print(f"| {name} | {size} | {ours_s:.1f} | {peer_s:.1f} | {peer_s / ours_s:.2f} |", flush=True)


if __name__ == "__main__":
    main()
