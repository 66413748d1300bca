"""Tracks for other tools, as VIAME CSV and MOT: a file for each video, on that video's own clock."""

from __future__ import annotations

import io
from typing import Iterator

from uod_plugin.common.tables import write_rows
from uod_plugin.data.readers.viame import recording_comment
from uod_plugin.survey.counts import Counts
from uod_plugin.survey.footage import Account
from uod_plugin.video import Sampling

VIAME_HEADER = (
    "# 1: Detection or Track-id,2: Video or Image Identifier,3: Unique Frame Identifier,"
    "4-7: Img-bbox(TL_x,TL_y,BR_x,BR_y),8: Detection or Length Confidence,9: Target Length (0 or -1 if invalid),"
    "10-11+: Repeated Species,Confidence Pairs or Attributes\n"
)


def track_files(counts: Counts) -> Iterator[tuple[Account | None, str, str]]:
    """Each video that was counted, with the text of its VIAME file and of its MOT file. Photos share one, as None."""
    scan = counts.scan
    read = [None] if scan.is_photos else [file for file in scan.accounts if file.frames_decoded]
    files = {file: (io.StringIO(), io.StringIO()) for file in read if counts.tallies}
    current, file, slot = -1, None, -1
    for sample, track, species, (x1, y1, x2, y2, score) in counts.boxes():
        if sample != current:
            current, earlier, file = sample, file, scan.account_of(sample)
            frame, time_s, *_ = scan.samples[sample].tolist()
            if scan.is_photos:
                (viame, mot), slot, number, source = files[None], frame, frame + 1, file.video.rpartition("/")[2]
            else:
                time_s = max(time_s - file.start_s, 0)
                # DIVE shows a row at its number over the stated rate, and nothing between rows.
                own = Sampling(scan.fps).slot(time_s) if scan.fps < file.fps else round(time_s * file.fps)
                slot = max(int(own), slot + 1 if file == earlier else 0)
                (viame, mot), number, source = files[file], frame - file.first_frame + 1, _clock(time_s)
        sure = f"{score:.3f}"
        write_rows(viame, [[track, source, slot, *_pixels(x1, y1, x2, y2), sure, -1, species, sure]])
        write_rows(mot, [[number, track, *_pixels(x1 + 1, y1 + 1, x2 - x1, y2 - y1), sure, -1, -1, -1]])
    for file, (viame_text, mot_text) in files.items():
        header = VIAME_HEADER
        if file:
            header += f"# metadata,fps: {min(scan.fps, file.fps):.9g}\n"
            header += recording_comment(scan.recording, file.first_frame, file.start_s) if scan.accounts[1:] else ""
        yield file, header + viame_text.getvalue(), mot_text.getvalue()


def _pixels(*values: float) -> list[str]:
    return [f"{value:.1f}" for value in values]


def _clock(time_s: float) -> str:
    minutes, microseconds = divmod(round(time_s * 1e6), 60_000_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{microseconds / 1e6:09.6f}"
