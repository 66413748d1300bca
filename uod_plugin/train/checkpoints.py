"""Checkpoints that survive a kill."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ultralytics.engine import trainer as engine
from ultralytics.models.yolo.detect import DetectionTrainer

from uod_plugin.common.files import atomic_file, atomic_files, remove_drafts


class AtomicCheckpoints(DetectionTrainer):
    """Ultralytics writes each checkpoint over the previous one. This has it write beside, and then renames."""

    last: Path
    best: Path
    wdir: Path

    def save_model(self) -> bool:
        wdir, last, best = self.wdir, self.last, self.best
        remove_drafts(wdir)
        with atomic_files(wdir) as drafts:  # last.pt goes last: once it is there, the epoch is not run again
            self.wdir, self.last, self.best = drafts, drafts / last.name, drafts / best.name
            try:
                return super().save_model()
            finally:
                self.wdir, self.last, self.best = wdir, last, best

    def resume_training(self, ckpt: dict[str, Any] | None) -> None:
        super().resume_training(ckpt)
        if self.resume and engine.RANK <= 0 and self.csv.exists():
            # An epoch is logged before it is saved, so a kill can leave a row for the epoch that is run again.
            rows = self.csv.read_text(encoding="utf-8").splitlines(keepends=True)
            with atomic_file(self.csv) as draft:
                draft.write_text("".join(rows[: self.start_epoch + 1]), encoding="utf-8")
