"""MaxN of each OBSEA day, surveyed as a folder of photos, beside that of its labels. All fish are one class.

python benchmarks/survey_time_lapse.py ../shared/data/obsea [--split val]
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from uod_plugin.survey.settings import MODEL
from uod_plugin.survey.surveying import survey


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=lambda name: Path(name).resolve())
    parser.add_argument("--split", default="*")
    parser.add_argument("--model", default=MODEL)
    args = parser.parse_args()

    labelled = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for image in sorted(args.dataset.glob(f"images/{args.split}/*.jpg")):
            day, labels = image.name[:8], args.dataset / "labels" / image.parent.name / f"{image.stem}.txt"
            labelled[day].append(len(labels.read_text().split()) // 5)
            Path(scratch, "days", day).mkdir(parents=True, exist_ok=True)
            Path(scratch, "days", day, image.name).symlink_to(image)
        survey([Path(scratch, "days")], Path(scratch, "results"), args.model)
        with Path(scratch, "results", "maxn.csv").open() as file:
            found = {row["recording"]: (int(row["maxn"]), float(row["mean_count"])) for row in csv.DictReader(file)}

    print("| day | photos | MaxN of the labels | MaxN | MeanCount of the labels | MeanCount |\n" + "|---" * 6 + "|")
    for day, counts in sorted(labelled.items()):
        print(
            f"| {day} | {len(counts)} | {max(counts)} | {found[day][0]} | {np.mean(counts):.1f} | {found[day][1]:.1f} |"
        )
    truth, ours = np.array([(max(counts), found[day][0]) for day, counts in labelled.items()]).T
    error, likeness = np.abs(ours - truth).mean(), np.corrcoef(truth, ours)[0, 1]
    print(f"\nMaxN is off by {error:.1f} on average, of {truth.mean():.1f}; Pearson's r is {likeness:.2f}.")


if __name__ == "__main__":
    main()
