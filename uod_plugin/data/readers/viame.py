"""VIAME CSV, as VIAME and DIVE write it for folders of images and for videos."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

from uod_plugin.common.errors import UodError
from uod_plugin.common.tables import check_pixels, read_rows
from uod_plugin.common.text import number, quoted
from uod_plugin.data.annotations import Annotation, Box, Labels, VideoFrame
from uod_plugin.video import is_video

_FIXED_COLUMNS = 9  # track, image or time, frame, 4 corners, confidence, length
_WHOLE = re.compile(r"\d{1,9}(?:[.,]0+)?")
_TIME = re.compile(r"(?:(\d{1,4}):)?(\d\d?):(\d\d(?:[.,]\d+)?)")
_FPS = re.compile(r"\bfps\W{1,4}(\d+(?:[.,]\d+)?)", re.IGNORECASE)


def read_viame(path: Path) -> Labels:
    """A row of a video gives a `VideoFrame`, whose `video` is only the name to look for."""
    rows = read_rows(path, _FIXED_COLUMNS)
    comments = " ".join(" ".join(cells) for _, cells in rows if cells[0].startswith("#"))
    rate = _FPS.search(comments)
    rows = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
    # A title or a header may stand above the first row, which begins with a track's number.
    start = next((index for index, (_, cells) in enumerate(rows[:50]) if _is_row(cells)), None)
    if start is None and "detection or track-id" not in comments.lower():
        raise UodError(f"{path}: is not a VIAME CSV: no row begins with a track, an image and a frame number")
    rows = [row for index, row in enumerate(rows) if index >= (start or 0) or _WHOLE.fullmatch(row[1][0])]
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
            else Annotation(path, (), tuple(found), image=image)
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


def _image(path: Path, cells: list[str], fps: float) -> str | VideoFrame:
    source, frame = cells[1], int(number(cells[2]))
    time = _TIME.fullmatch(source)
    names_video = is_video(Path(source))
    if source and not time and not names_video:
        return source
    time_s = frame / fps if fps else None
    # A spreadsheet cuts times to whole seconds or to MM:SS.f; the rate then says more.
    if time and (not fps or (time[1] and len(time[3]) > 4)):
        time_s = 3600 * int(time[1] or 0) + 60 * int(time[2]) + number(time[3])
    return VideoFrame(Path(source if names_video else path.name), "", frame, time_s)


def _box(cells: list[str], place: str) -> Box:
    """The box, named for the species with the highest score."""
    pairs = []
    for index in range(_FIXED_COLUMNS, len(cells), 2):
        if not cells[index] or cells[index].startswith("("):
            break
        try:
            pairs.append((cells[index], number("".join(cells[index + 1 : index + 2]) or "1")))
        except ValueError as error:
            return Box.faulty(place, error)
    return Box.from_text(max(pairs, key=lambda pair: pair[1])[0] if pairs else "", cells[3:7], place)
