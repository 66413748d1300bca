"""Whether `yolo train model=uod-fish.pt` on 16 frames leaves the model as good as it was.

    python benchmarks/few_frames.py ../shared/data/deepfish --out runs/few

The frames are spread over two clips of one site, and have no background. But for `val` and `save`, all is the
default, and the last weights are scored, on the whole of another clip of that site. It fails if they are worse.
"""

import argparse
import sys
from pathlib import Path

from ultralytics import YOLO

from uod_plugin.evaluate.evaluation import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    fish, empty, scored = (sorted(args.data.absolute().glob(f"images/test/7434_{c}_*")) for c in ("F1", "NF2", "F2"))
    args.out.mkdir(parents=True)
    for split, images in (("train", fish[::34] + empty[::31]), ("val", scored)):
        (args.out / f"{split}.txt").write_text("".join(f"{image}\n" for image in images))
    yaml = args.out / "data.yaml"
    yaml.write_text("train: train.txt\nval: val.txt\nnames: [fish]\n")

    model = YOLO("uod-fish.pt")
    model.train(data=str(yaml), val=False, save=False, plots=False, project=str(args.out.absolute()))
    scores = evaluate(["uod-fish.pt", model.trainer.last], yaml, args.out / "scores", resamples=0).scores
    before, after = (one.row().metrics["map50"].value for one in scores.values())
    has_motion = bool(model.model.yaml.get("motion"))
    print(f"mAP50 on {len(scored)} frames: {before:.3f} before, {after:.3f} after. Motion input: {has_motion}.")
    if after < before or not has_motion:
        sys.exit("target missed")


if __name__ == "__main__":
    main()
