"""`uod data`: import, check and split datasets."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, List, Mapping, Optional, Sequence

import typer

from uod_plugin.common.console import print_table, say
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import check_writable
from uod_plugin.common.text import number, quoted

if TYPE_CHECKING:
    from uod_plugin.data.check import CheckReport
    from uod_plugin.data.layout import Contents
    from uod_plugin.data.ledger import Ledger

app = typer.Typer(no_args_is_help=True, help="Import, check and split datasets.")

_EXAMPLES = 3
_MOST_LINES = 40
_PHOTOS = "Names such as shark_1 and shark_2 count as one clip. If they are unrelated photos, split with --by frame."


@app.command("import")
def import_(
    source: Path = typer.Argument(..., help="A folder, a dataset YAML or one label file."),
    out: Path = typer.Option(..., help="A new folder for the dataset."),
    images: Optional[Path] = typer.Option(None, help="The images or videos, if they lie elsewhere."),
    rename: Optional[List[str]] = typer.Option(
        None, metavar="OLD=NEW", help="Rename a class, or merge it into another; OLD= drops it. Repeat for more."
    ),
    label_format: Optional[str] = typer.Option(None, "--format", help="brackish, yolo, coco, voc, aau or viame."),
    keep_unlabelled: bool = typer.Option(False, "--keep-unlabelled", help="Take images without labels as empty."),
) -> None:
    """Turn Brackish, PASCAL VOC, COCO, YOLO, AAU CSV or VIAME CSV labels into a dataset for `yolo`."""
    from uod_plugin.data.importing import REPORT, import_dataset

    report = import_dataset(
        source, out, images=images, label_format=label_format, rename=_renames(rename), keep_unlabelled=keep_unlabelled
    )
    say(f"Read {source} as {report.format}.")
    _print_contents(report.splits)
    _print_account(report.ledger)
    _print_misspellings(report.misspellings)
    say(f"Wrote {out / 'data.yaml'}" + (f"; every finding is in {out / REPORT}." if report.ledger.findings else "."))
    for split in ("train", "val"):
        if split not in report.splits:
            say(f"There is no {split} split. Before training, run: uod data split {out / 'data.yaml'} --out DIR")
            break


@app.command()
def check(
    data: Path = typer.Argument(..., metavar="DATA.yaml"),
    as_json: bool = typer.Option(False, "--json", help="Print the whole report as JSON."),
    out: Optional[Path] = typer.Option(None, help="The folder for the plots.", show_default="runs/check/<dataset>"),
    strict: bool = typer.Option(False, "--strict", help="Exit with 1 on a fault, a missing class or a leak."),
) -> None:
    """Find label faults, useless frames, missing classes and leakage between splits."""
    from uod_plugin.data.check import check_dataset
    from uod_plugin.data.plots import draw_plots

    if out:
        check_writable(out)
    report = check_dataset(data)
    if not as_json:
        _print_check(report)
    plots = [str(path) for path in draw_plots(report, out)]
    if as_json:
        typer.echo(json.dumps({**report.as_json(), "plots": plots}, indent=2))
    else:
        say(f"Plots: {', '.join(plots)}")
    if strict and not report.ok:
        raise typer.Exit(1)


@app.command()
def split(
    data: Path = typer.Argument(..., metavar="DATA.yaml"),
    out: Path = typer.Option(..., help="A new folder for the dataset."),
    by: str = typer.Option(
        "clip", help="What stays together: clip, frame, a regular expression, or groups.csv[:COLUMN]."
    ),
    ratio: Optional[str] = typer.Option(None, help="train:val:test or train:val.", show_default="8:1:1"),
    folds: Optional[int] = typer.Option(None, help="Write this many datasets for cross-validation instead."),
    seed: int = typer.Option(0, help="The same seed gives the same split."),
    drop: str = typer.Option("", metavar="useless,empty", help="Kinds of images to leave out."),
) -> None:
    """Split a dataset anew, keeping clips whole and putting every class into every split."""
    from uod_plugin.data.split import split_dataset

    try:
        shares = None if ratio is None else [number(part) for part in ratio.split(":")]
    except ValueError:
        raise UodError(f"--ratio {quoted(str(ratio))} must look like 8:1:1 or 7:3") from None
    kinds = drop.lower().replace(",", " ").split()
    report = split_dataset(data, out, by=by, ratio=shares, folds=folds, seed=seed, drop=kinds)
    say(
        f"Assigned {report.groups:,} groups, by {report.grouped_by}."
        + (" Each column is the val split of its fold." if folds else "")
    )
    _print_contents(report.parts)
    _print_findings(report.ledger)
    for warning in report.warnings:
        say(f"warning: {warning}")
    if report.warnings and by == "clip":
        say("To choose the groups yourself, use --by groups.csv or --by REGEX; for unrelated photos, --by frame.")
    say(f"Wrote {out / 'fold*' / 'data.yaml' if folds else out / 'data.yaml'}.")


def _renames(options: Sequence[str] | None) -> dict[str, str]:
    renames: dict[str, str] = {}
    for option in options or ():
        old, sign, new = option.partition("=")
        if not sign or "=" in new or renames.setdefault(old, new) != new:
            raise UodError(f"--rename {quoted(option)} must be one OLD=NEW, given once for each class")
    return renames


def _print_contents(splits: Mapping[str, Contents]) -> None:
    columns = list(splits.values())
    names = list(columns[0].boxes)
    rows = [("images", [held.images for held in columns]), ("  empty", [held.empty for held in columns])]
    rows += [("boxes", [sum(held.boxes.values()) for held in columns])]
    rows += [(f"  {name[:40]}", [held.boxes[name] for held in columns]) for name in names[:_MOST_LINES]]
    print_table(["", *splits], ([title, *(f"{count:,}" for count in counts)] for title, counts in rows))
    if len(names) > _MOST_LINES:
        say(f"  and {len(names) - _MOST_LINES:,} more classes")


def _print_account(ledger: Ledger) -> None:
    clipped, dropped = ledger.count("clipped"), ledger.count("dropped")
    say(f"{ledger.kept + clipped + dropped:,} boxes: {ledger.kept:,} kept, {clipped:,} clipped, {dropped:,} dropped.")
    _print_findings(ledger)


def _print_findings(ledger: Ledger) -> None:
    for findings in ledger.by_reason():
        say(f"{len(findings):,} {findings[0].outcome}: {findings[0].reason}")
        for finding in findings[:_EXAMPLES]:
            say(f"    {finding.where}" + (f": {finding.detail}" if finding.detail else ""))


def _print_misspellings(pairs: Sequence[tuple[str, str]]) -> None:
    for rare, common in pairs[:_MOST_LINES]:
        say(f"{rare!r} may be a misspelling of {common!r}; to merge them, import with --rename {f'{rare}={common}'!r}")


def _print_check(report: CheckReport) -> None:
    _print_contents(report.splits)
    _print_account(report.ledger)
    _print_misspellings(report.misspellings)
    for kind in sorted(set(report.useless.values())):
        images = [image for image, found in report.useless.items() if found == kind]
        say(f"{len(images):,} useless: the image is {kind}")
        for image in images[:_EXAMPLES]:
            say(f"    {image}")
    for split, names in report.missing_classes.items():
        say(f"Classes missing from {split}: {', '.join(names[:_MOST_LINES])}")

    if not any(leak.leaks for leak in report.leakage):
        say("No leakage was found.")
    else:
        say(f"The splits leak, so scores will be too high. Clips shared between splits: {len(report.shared_clips):,}.")
    for leak in report.leakage:
        for count, what in (
            (leak.same_files, "are the same files as in"),
            (leak.in_shared_clips, "come from clips that are also in"),
            (leak.with_neighbour, "have a neighbouring frame in"),
            (leak.near_duplicates, "have a near-duplicate in"),
            (leak.same_view, "share only their background with"),
        ):
            if count:
                say(f"    {count:,} of {leak.images:,} {leak.split} images {what} {leak.other}")
    if any(leak.leaks for leak in report.leakage):
        names_alone = not any(leak.same_files or leak.near_duplicates or leak.same_view for leak in report.leakage)
        say("`uod data split` keeps clips and near-duplicates together." + (f" {_PHOTOS}" if names_alone else ""))
    elif any(leak.same_view for leak in report.leakage):
        say("For a score that predicts a new site, split by site: uod data split --by REGEX or --by groups.csv")
