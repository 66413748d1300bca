"""VIAME CSV, as VIAME and DIVE write it for folders of images and for videos."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, unquote

from uod_plugin.common.errors import UodError
from uod_plugin.common.tables import check_pixels, first_rows, read_rows
from uod_plugin.common.text import number, quoted
from uod_plugin.data.annotations import Annotation, Box, Labels, VideoFrame
from uod_plugin.data.folders import is_image
from uod_plugin.data.frame_record import Origin
from uod_plugin.video import is_video

_FIXED_COLUMNS = 9  # track, image or time, frame, 4 corners, confidence, length
_WHOLE = re.compile(r"\d{1,9}(?:[.,]0+)?")
_TIME = re.compile(r"(?:(\d{1,4}):)?(\d\d?):(\d\d(?:[.,]\d+)?)")
_FPS = re.compile(r"\bfps\W{1,4}(\d+(?:[.,]\d+)?)", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d\d?)?", re.IGNORECASE)
_LISTS = (".txt", ".lst", ".list")  # VIAME writes the name of its input list where a video's would stand
_RECORDING = re.compile(r"recording: ([^\s,;]+)\W+first_frame: (\d+)\W+start_s: (\d+(?:[.,]\d+)?)", re.IGNORECASE)


def recording_comment(recording: str, first_frame: int, start_s: float) -> str:
    """The line by which a survey tells `read_viame` where a video lies in its recording."""
    return f"# recording: {quote(recording)},first_frame: {first_frame},start_s: {start_s:.6f}\n"


def read_viame(path: Path) -> Labels:
    """A row of a video gives a `VideoFrame`, whose `video` is only the name to look for."""
    head = [cells for _, cells in first_rows(path, _FIXED_COLUMNS)]
    if not any(_is_detection(cells) or "detection or track-id" in cells[0].lower() for cells in head):
        raise UodError(f"{path}: is not a VIAME CSV: no row begins with a track, an image and a frame number")
    rows = read_rows(path, _FIXED_COLUMNS)
    comments = " ".join(" ".join(cells) for _, cells in rows if cells[0].startswith("#"))
    rate, stated = _FPS.search(comments), _RECORDING.search(comments)
    video_start = Origin(unquote(stated[1]), int(stated[2]), number(stated[3]), True) if stated else None
    rows = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
    # A title or a header may stand above the first row, which begins with a track's number.
    start = next((index for index, (_, cells) in enumerate(rows[:50]) if _is_row(cells)), 0)
    rows = [row for index, row in enumerate(rows) if index >= start or _WHOLE.fullmatch(row[1][0])]
    check_pixels(path, ((line, cells[3:7]) for line, cells in rows))

    boxes: dict[str | VideoFrame, list[Box]] = defaultdict(list)
    for line, cells in rows:
        if _is_row(cells):
            boxes[_image(path, cells, number(rate[1]) if rate else 0)].append(_box(cells, str(line)))
        else:
            boxes[""].append(Box.faulty(str(line), f"is not a VIAME row: {quoted(','.join(cells))}"))
    _check_times(path, boxes)
    return Labels(
        (),
        [
            Annotation(path, (image,), tuple(found))
            if isinstance(image, str)
            else Annotation(path, (), tuple(found), image=image._replace(start=video_start))
            for image, found in boxes.items()
        ],
    )


def _check_times(path: Path, boxes: dict[str | VideoFrame, list[Box]]) -> None:
    """Refuse times that a spreadsheet has rounded: they would put the boxes on other frames."""
    numbers: dict[float, int] = {}
    for frame, found in boxes.items():
        if isinstance(frame, str) or frame.time_s is None:
            continue
        if numbers.setdefault(frame.time_s, frame.number) != frame.number:
            raise UodError(
                f"{path}:{found[0].place}: two frames have one time: {numbers[frame.time_s]} and {frame.number}; "
                "use the file as exported, or add the line '# metadata,fps: N'"
            )


def _is_row(cells: list[str]) -> bool:
    return len(cells) >= _FIXED_COLUMNS and bool(_WHOLE.fullmatch(cells[0]) and _WHOLE.fullmatch(cells[2]))


def _is_detection(cells: list[str]) -> bool:
    """Stricter than `_is_row`, which a logger's table of numbers would pass."""
    if not _is_row(cells) or not all(map(_NUMBER.fullmatch, cells[3:7])):
        return False
    return is_image(Path(cells[1])) or not _NUMBER.fullmatch("".join(cells[_FIXED_COLUMNS:][:1]) or "0")


def _image(path: Path, cells: list[str], fps: float) -> str | VideoFrame:
    source, frame = cells[1], int(number(cells[2]))
    time = _TIME.fullmatch(source)
    names_video = is_video(Path(source))
    if source and not time and not names_video and not source.lower().endswith(_LISTS):
        return source
    time_s = frame / fps if fps else None
    # A spreadsheet cuts times to whole seconds or to MM:SS.f; the rate then says more.
    if time and (not fps or (time[1] and len(time[3]) > 4)):
        time_s = 3600 * int(time[1] or 0) + 60 * int(time[2]) + number(time[3])
    return VideoFrame(Path(source if names_video else path.name), "", frame, time_s)


def _box(cells: list[str], place: str) -> Box:
    """The box, named for the species with the highest score."""
    species, best = "", -1.0
    for index in range(_FIXED_COLUMNS, len(cells), 2):
        name, score = cells[index], "".join(cells[index + 1 : index + 2])
        # After the first species, a word with no score, or with a number that cannot be one, is someone's note.
        is_note = species and not (_NUMBER.fullmatch(score) and number(score) <= (1 if best <= 1 else 100))
        if not name or name.startswith("(") or is_note:
            break
        value = number(score) if _NUMBER.fullmatch(score) else 1
        if value > best or not species:
            species, best = name, value
    return Box.from_text(species, cells[3:7], place)
