"""How many actions a review of OBSEA's val days takes, for a script that knows the labels and works through the server.

    python benchmarks/review_effort.py ../shared/data/obsea [--survey FOLDER]

Each click, drag or key that the page would need is an action; scrolling is none. The script gives only right names. It
knows in which photo each species peaks, so its figure is the least that a person could need, and not what one would.

1. In the grid, it drags over each run of cards of one species that is long or holds a fish of a peak, and presses that
   species' key. After a first round of names it opens every group.
2. In the player, it goes to each peak that is still short, presses the species' key, and clicks the fish.

It fails unless 90% of the day × species MaxN above zero are right within one action for three labelled fish.
"""

import argparse
import csv
import itertools
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path

import numpy as np
import requests
import yaml
from scipy.optimize import linear_sum_assignment

from uod_plugin.evaluate.matching import box_iou
from uod_plugin.survey.surveying import survey

VAGUE = ("unknown", "Diplodus ssp")
LONG_RUN = 4


class Reviewer:
    def __init__(self, address: str, dataset: Path) -> None:
        self._api, self._http, self.actions = f"{address}api/", requests.Session(), 0
        self._http.trust_env = False
        self.recordings = self.get("survey")["recordings"]
        names = yaml.safe_load((dataset / "data.yaml").read_text())["names"]
        self.truth, self.labelled = {}, 0  # the name of each of the model's animals
        photos = defaultdict(lambda: defaultdict(list))  # by day and species, then by photo: animal or None, and box
        for place in range(len(self.recordings)):
            for sample in range(len(self.get(f"recordings/{place}")["starts"])):
                frame = self.get(f"recordings/{place}/frames/{sample}")
                labels = dataset / "labels" / "val" / f"{Path(frame['file']).stem}.txt"
                rows = np.array(labels.read_text().split(), float).reshape(-1, 5)
                xyxy = np.hstack((rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2)) * (frame["size"] * 2)
                iou = box_iou(xyxy, np.array([box["xyxy"] for box in frame["boxes"]]).reshape(-1, 4))
                found = {
                    a: frame["boxes"][b]["animal"] for a, b in zip(*linear_sum_assignment(-iou)) if iou[a, b] > 0.3
                }
                self.labelled += len(rows)
                for at, name in enumerate(names[int(class_id)] for class_id in rows[:, 0]):
                    if name not in VAGUE:
                        self.truth[place, found.get(at)] = name
                        photos[place, name][sample].append((found.get(at), xyxy[at].tolist()))
        self.peaks = {  # of equal peaks, the one with the most boxes
            cell: max(fish.items(), key=lambda photo: (len(photo[1]), sum(bool(one) for one, _ in photo[1])))
            for cell, fish in photos.items()
        }
        self.needed = {(place, one) for (place, _), (_, fish) in self.peaks.items() for one, _ in fish if one}

    def get(self, path: str, **query: int):
        return self._http.get(self._api + path, params=query).json()

    def decide(self, *edits: dict) -> None:
        edits = [
            {"recording": (one := self.recordings[edit.pop("place")])["name"], "check": one["check"], **edit}
            for edit in edits
        ]
        decision = {"id": uuid.uuid4().hex, "who": "script", "edits": edits}
        self._http.post(f"{self._api}decisions", json=decision).raise_for_status()

    def name(self, name: str, animals: list) -> None:
        self.decide(*({"place": place, "op": "name", "name": name, "animals": [animal]} for place, animal in animals))
        self.needed -= set(animals)

    def grid(self, more: dict) -> list:
        while self.get("status")["suggestions"]["isBusy"]:
            time.sleep(0.1)
        return self.get("grid", **more)["groups"]

    def name_runs(self, more: dict) -> None:
        """One species after another, that with the most to gain first, as the page regroups after each."""
        done = set()
        while True:
            runs = defaultdict(list)
            for group in self.grid(more):
                cards = [(card["recording"], card["animal"]) for card in group["cards"]]
                for name, run in itertools.groupby(cards, self.truth.get):
                    run = list(run)
                    if (
                        name
                        and name not in done
                        and (self.needed.intersection(run) or (len(run) >= LONG_RUN and not more))
                    ):
                        runs[name].append(run)
            if not runs:
                return
            name = max(runs, key=lambda name: sum(map(len, runs[name])) / len(runs[name]))
            self.actions += len(runs[name]) + 1
            self.name(name, [animal for run in runs[name] for animal in run])
            done.add(name)

    def open_groups(self) -> dict:
        more = {}
        for group in self.grid(more):
            shown = 96 if group["key"] == "unsorted" else len(group["cards"])
            total = group["total"] - len(group["cards"]) + shown
            while shown < total:
                self.actions += 1
                more[f"more {group['key']}"] = shown = 2 * shown + 24
        return more

    def is_right(self) -> dict:
        results = self.get("results")["recordings"]
        maxn = {(place, one["name"]): one["maxn"] for place, day in enumerate(results) for one in day["peaks"]}
        return {cell: maxn.get(cell, 0) == len(fish) for cell, (_, fish) in self.peaks.items()}

    def fill_peaks(self, most_clicks: range) -> None:
        self.actions += 1  # to the player
        at, tool, is_right = (None, None), None, self.is_right()
        for (place, name), (sample, fish) in sorted(self.peaks.items(), key=lambda peak: (peak[0][0], peak[1][0])):
            lacking = [(one, xyxy) for one, xyxy in fish if one is None or (place, one) in self.needed]
            if is_right[place, name] or len(lacking) not in most_clicks:
                continue
            tool = tool if place == at[0] else None
            self.actions += 2 * (place != at[0]) + ((place, sample) != at) + (tool != name) + len(lacking)
            at, tool = (place, sample), name
            for animal, xyxy in lacking:
                if animal is None:
                    animal, boxes = f"n{uuid.uuid4().hex}", self.get(f"recordings/{place}/frames/{sample}")["boxes"]
                    box = {"animal": animal, "sample": sample, "xyxy": xyxy, "beside": [one["animal"] for one in boxes]}
                    self.decide({"place": place, "op": "add", **box})
                self.name(name, [(place, animal)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=lambda name: Path(name).resolve())
    parser.add_argument(
        "--survey", type=Path, help="An unreviewed survey of those days, to copy and save the counting."
    )
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "results")
        for image in args.dataset.glob("images/val/*.jpg"):
            Path(scratch, "days", image.name[:8]).mkdir(parents=True, exist_ok=True)
            Path(scratch, "days", image.name[:8], image.name).symlink_to(image)
        if args.survey:
            shutil.copytree(args.survey, folder)
        else:
            survey([Path(scratch, "days")], folder)
        command = [Path(sys.executable).with_name("uod"), "review", folder, "--no-browser", "--port", "0"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            reviewer = Reviewer(server.stdout.readline().split()[-1], args.dataset)
            cells, budget, is_met = len(reviewer.peaks), reviewer.labelled // 3, False
            fish = [one for _, photo in reviewer.peaks.values() for one, _ in photo]
            print(f"{reviewer.labelled} labelled fish allow {budget} actions. {cells} MaxN are above zero.")
            print(f"Their photos have {len(fish)} fish to count, of which the model missed {fish.count(None)}.\n")
            print("| after | actions | MaxN above zero that are right |\n|---|---|---|")
            for stage, work in (
                ("the grid", lambda: (reviewer.name_runs({}), reviewer.name_runs(reviewer.open_groups()))),
                ("peaks that lack up to 3 fish", lambda: reviewer.fill_peaks(range(4))),
                ("all peaks", lambda: reviewer.fill_peaks(range(4, 10_000))),
            ):
                work()
                right = sum(reviewer.is_right().values())
                is_met |= right >= 0.9 * cells and reviewer.actions <= budget
                print(f"| {stage} | {reviewer.actions} | {right} ({right / cells:.0%}) |", flush=True)
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()
        with (folder / "matrix.csv").open() as file:
            matrix = list(csv.DictReader(file))
    species = {name for _, name in reviewer.peaks}
    wanted = {cell: len(fish) for cell, (_, fish) in reviewer.peaks.items()}
    same = [int(day.get(name, 0)) == wanted.get((at, name), 0) for at, day in enumerate(matrix) for name in species]
    print(f"\nIn the end, {sum(same)} of the {len(same)} cells of matrix.csv are right, zeros included.")
    if not is_met:
        sys.exit("the target is missed")


if __name__ == "__main__":
    main()
