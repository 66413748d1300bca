"""How much of a recording was really counted, and why its counts may be unlike the others'."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Mapping

from uod_plugin.survey.exposure import BLACK, BLOWN_OUT
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.settings import Settings, in_words


@dataclass(frozen=True)
class Effort:
    """`left_out_s` is by cause, and gives 0 for any other."""

    counted_s: float
    left_out_s: Mapping[str, float]

    @classmethod
    def of(cls, scan: Scan, settings: Settings) -> Effort:
        left_out_s: dict[str, float] = defaultdict(float)
        for start_s, end_s, cause in scan.left_out:
            left_out_s[cause] += end_s - start_s
        # A scan of version 0.1.0 has no stretches, but says how many frames each file lost.
        if scan.conf is None and not scan.left_out:
            left_out_s["lost"] = sum(file.frames_missing / file.fps for file in scan.accounts if file.fps)
        window_s = min(scan.duration_s, settings.end_s) - settings.start_s
        return cls(max(window_s - sum(left_out_s.values()), 0.0) if len(scan.samples) else 0.0, left_out_s)


def caveat(scan: Scan, settings: Settings) -> str:
    """Why a recording has no counts, or why they are not like the others', apart from damage."""
    causes = " or ".join(cause for cause in (BLACK, BLOWN_OUT) if any(one.cause == cause for one in scan.left_out))
    if not len(scan.samples):
        if scan.unusable:
            return f"is {causes} throughout, and so has no counts"
        return "" if scan.status == "unreadable" else "has no frame in the stretch to count, and so no counts"
    remarks = []
    if scan.unusable:
        left_out_s = Effort.of(scan, settings).left_out_s
        amount = f"{scan.unusable} photos" if scan.is_photos else in_words(left_out_s[BLACK] + left_out_s[BLOWN_OUT])
        remarks.append(f"is {causes} for {amount}, which the effort and MeanCount leave out")
    if not scan.is_timed:
        remarks.append("neither EXIF nor their names time its photos, so it has no times")
    if len(scan.samples) == 1 and not scan.is_photos:
        remarks.append("only one frame was sampled, so no other could confirm its boxes")
    if settings.minutes and scan.is_timed and scan.duration_s < settings.end_s - _step_s(scan):
        remarks.append(
            f"ends after {(scan.duration_s - settings.start_s) / 60:.2f} of the {settings.minutes:g} minutes"
        )
    return "; ".join(remarks)


def remarks_on(scan: Scan, settings: Settings) -> list[str]:
    """Its losses and its `caveat`, for a page."""
    losses = [f"{file.video}: {file.gaps}" for file in scan.accounts if file.is_loss]
    return losses + [f"{scan.recording}: {remark}" for remark in [caveat(scan, settings)] if remark]


def _step_s(scan: Scan) -> float:
    return 1 / scan.fps if scan.fps else scan.duration_s / max(len(scan.accounts) - 1, 1)
