"""The plots that `uod data check` draws."""

from __future__ import annotations

import tempfile
import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file, is_inside
from uod_plugin.common.text import printable
from uod_plugin.data.check import CheckReport
from uod_plugin.data.inspection import preview

_MOST_CLASSES = 40
_MOST_PAIRS = 12


def draw_plots(report: CheckReport, out: Path | None = None) -> list[Path]:
    """Write classes.png, box-sizes.png and, if the splits leak, leaks.jpg.

    By default they go to `runs/check/<dataset>`, or to a temporary folder if that would be inside the dataset.
    """
    dataset = report.dataset
    if out is None:
        out = Path("runs", "check", dataset.root.name)
        out = Path(tempfile.mkdtemp(prefix="uod-check-")) if is_inside(out, dataset.root) else out
    elif any(is_inside(out, entry) for entries in dataset.splits.values() for entry in entries):
        raise UodError(f"{out}: lies among the dataset's images; choose another folder for the plots")
    written = []
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, draw in (("classes.png", _classes), ("box-sizes.png", _box_sizes), ("leaks.jpg", _leaks)):
            figure = draw(report)
            if figure is None:
                (out / name).unlink(missing_ok=True)  # from an earlier check, and no longer true
                continue
            with atomic_file(out / name) as draft:
                figure.savefig(draft)
            written.append(out / name)
    return written


def shortened(text: str, length: int) -> str:
    return printable(text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}")


def _classes(report: CheckReport) -> Figure:
    every = list(dict.fromkeys(report.dataset.names))
    names = sorted(every, key=lambda name: -sum(held.boxes[name] for held in report.splits.values()))[:_MOST_CLASSES]
    figure = Figure((10, 1.4 + 0.3 * len(names)), layout="constrained")
    panels = figure.subplots(1, len(report.splits), sharey=True, squeeze=False)[0]
    for index, (axes, (split, held)) in enumerate(zip(panels, report.splits.items())):
        counts = [held.boxes[name] for name in names]
        bars = axes.barh(range(len(names)), counts, color=f"C{index}")
        axes.bar_label(bars, [f"{count:,}" if count else "absent" for count in counts], padding=2, fontsize=8)
        axes.set(title=f"{split}: {held.images:,} images", xlabel="boxes", xlim=(0, 1.25 * max(*counts, 1)))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    panels[0].set_yticks(range(len(names)), [shortened(name, 32) for name in names])
    panels[0].invert_yaxis()
    if len(every) > len(names):
        figure.suptitle(f"The {len(names)} commonest of {len(every):,} classes")
    return figure


def _box_sizes(report: CheckReport) -> Figure | None:
    if not len(report.box_sizes):
        return None
    sizes = report.box_sizes.clip(min=1)
    edges = np.geomspace(sizes.min() / 1.5, sizes.max() * 1.5, 48)
    sides = np.sqrt(sizes.prod(axis=1))
    figure = Figure((10, 4.2), layout="constrained")
    shapes, histogram = figure.subplots(1, 2)
    figure.colorbar(shapes.hist2d(*sizes.T, bins=(edges, edges), cmin=1)[3], label="boxes")
    shapes.set(xlabel="width in pixels", ylabel="height in pixels", title=f"{len(sizes):,} boxes")
    histogram.hist(sides, bins=edges)
    title = f"median {np.median(sides):.0f} px; {np.mean(sides < 32):.0%} under 32 px"
    histogram.set(xlabel="square root of the area, in pixels", ylabel="boxes", title=title)
    shapes.set_xscale("log", base=2)
    shapes.set_yscale("log", base=2)
    histogram.set_xscale("log", base=2)
    for axis in (shapes.xaxis, shapes.yaxis, histogram.xaxis):
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
    return figure


def _leaks(report: CheckReport) -> Figure | None:
    pairs = [(leak, pair) for leak in report.leakage for pair in leak.worst]
    pairs = sorted(pairs, key=lambda item: -(item[1].similarity or 0))[:_MOST_PAIRS]
    if not pairs:
        return None
    rows = -(-len(pairs) // 2)
    figure = Figure((13, 0.3 + 2.2 * rows))
    panels = figure.subplots(rows, 4, squeeze=False).ravel()
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.45 / figure.get_figheight(), 0.04, 0.25)
    for axes in panels:
        axes.set_axis_off()
    for left, right, (leak, pair) in zip(panels[::2], panels[1::2], pairs):
        evidence = "a neighbouring frame" if pair.similarity is None else f"similarity {pair.similarity:.3f}"
        _show(left, pair.image, leak.split)
        _show(right, pair.other, f"{leak.other}, {evidence}")
    return figure


def _show(axes: Axes, image: Path, title: str) -> None:
    axes.imshow(preview(image))
    axes.set_title(f"{title}\n{shortened(image.name, 44)}", fontsize=8)
