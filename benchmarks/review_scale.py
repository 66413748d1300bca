"""How quick the review page is on a season, in Chromium. It fails if a target is missed.

    python benchmarks/review_scale.py ../shared/data [--recordings 500] [--tracks 50000] [--suggest]

One real survey of 1080p footage is made, and its scan is filled with made-up tracks of 20 boxes for each recording.
With --suggest, the crops are being compared in the background throughout.
"""

import argparse
import itertools
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

from uod_plugin.survey.crops import jpeg
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.scan import SAMPLE
from uod_plugin.survey.surveying import Settings, survey
from uod_plugin.video import VideoWriter

SECONDS, BOXES, SAMPLES = 10, 20, 600
# Milliseconds in the page, from an event until what it causes has been drawn.
TIMED = """async ([start, done]) => {
  const [before, began] = [document.querySelector(done), performance.now()];
  if (start.key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key: start.key, bubbles: true }));
  else location.hash = start.hash;
  while (document.querySelector(done) === before || document.body.ariaBusy === "true")
    await new Promise((resolve) => setTimeout(resolve));
  await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def season(data: Path, folder: Path, recordings: int, tracks: int) -> Path:
    photo, rng = cv2.imread(str(min(data.glob("obsea/images/val/*")))), np.random.default_rng(0)
    with VideoWriter(folder / "dive.mp4", 30) as writer:
        for number in range(30 * SECONDS):
            writer.write(np.roll(photo, 2 * number, 1), number / 30)
    survey([folder / "dive.mp4"], folder / "results", settings=Settings(fps=0.2))
    real = Survey.load(folder / "results")
    [recording], [scan] = real.recordings, real.scans()
    made = replace(real, recordings=tuple(replace(recording, name=f"drop{at}") for at in range(recordings)))
    each = tracks // recordings
    crops = [jpeg(photo[y : y + 120, x : x + 160], 85) for x, y in rng.integers(0, 900, (each, 2))]
    for one in made.recordings:
        at = (rng.integers(0, SAMPLES - BOXES, (each, 1)) + np.arange(BOXES)).ravel()
        order, numbers = np.argsort(at, kind="stable"), np.repeat(np.arange(1, each + 1, dtype=np.int32), BOXES)
        corners = np.repeat(rng.uniform(0, 900, (each, 2)), BOXES, 0)
        boxes = np.column_stack((corners, corners + 100, rng.uniform(0.5, 1, len(at)), 0 * at)).astype(np.float32)
        samples = np.zeros(SAMPLES, SAMPLE)
        samples["frame"] = np.arange(SAMPLES) * 30 * SECONDS // SAMPLES
        samples["time_s"], samples["boxes"] = samples["frame"] / 30, np.bincount(at, minlength=SAMPLES)
        samples["width"], samples["height"] = 1920, 1080
        filled = replace(scan, recording=one.name, fps=30, samples=samples, boxes=boxes[order], tracks=numbers[order])
        rows = np.sort(np.unique(numbers[order], return_index=True)[1]).tolist()
        made.store(one, replace(filled, shown=filled.peaks(), snapshots={}), dict(zip(rows, crops)))
    made.save()
    return made.folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--recordings", type=int, default=500)
    parser.add_argument("--tracks", type=int, default=50_000)
    parser.add_argument("--suggest", action="store_true")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = season(args.data, Path(scratch), args.recordings, args.tracks)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        command = [Path(sys.executable).with_name("uod"), "review", folder, "--no-browser", "--port", "0"]
        began = time.perf_counter()
        command.append("--suggest" if args.suggest else "--no-suggest")
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
        try:
            address = server.stdout.readline().split()[-1]
            ready = time.perf_counter()
            page.goto(address)
            page.wait_for_selector(".crop img")
            page.evaluate("document.querySelector('.crop img').decode()")
            opened = time.perf_counter()
            page.locator(".crop").first.click()
            page.fill("#name", "Bream")
            page.keyboard.press("Enter")
            page.wait_for_selector("#species kbd")
            actions_ms = {1: [], 24: []}
            for count, key in itertools.islice(itertools.cycle(itertools.product(actions_ms, "1x")), 40):
                page.wait_for_timeout(200)
                page.evaluate(
                    "(n) => [...document.querySelectorAll('.crop')].slice(0, n).map((one) => one.click())", count
                )
                actions_ms[count].append(page.evaluate(TIMED, [{"key": key}, ".crop"]))
            places = np.random.default_rng(1).integers(0, (args.recordings, SAMPLES), (20, 2))
            frames_ms = [page.evaluate(TIMED, [{"hash": f"peaks/{a}/{b}"}, "#picture"]) for a, b in places]
            assert page.evaluate("document.querySelector('#picture').naturalWidth") == 1920
            page.keyboard.press("z")
            undone = time.perf_counter()
            page.wait_for_timeout(300)
            while not page.request.get(f"{address}api/status").json()["tables"]["isCurrent"]:
                time.sleep(0.1)
            tables_s = time.perf_counter() - undone
        finally:
            os.killpg(server.pid, signal.SIGKILL)

    print(f"The server starts in {ready - began:.1f} s, and maxn.csv follows a decision in {tables_s:.1f} s.\n")
    print("| ms | median | slowest | target |\n|---|---|---|---|")
    rows = [("the page opens", [1000 * (opened - ready)], 2000), ("any 1080p frame shows", frames_ms, 500)]
    rows += [(f"{count} named or rejected, saved and redrawn", times, 100) for count, times in actions_ms.items()]
    for what, times, target in rows:
        print(f"| {what} | {statistics.median(times):.0f} | {max(times):.0f} | {target} |")
    if any(statistics.median(times) > target for _, times, target in rows):
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
