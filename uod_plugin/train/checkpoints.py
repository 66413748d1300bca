"""Checkpoints that survive a kill."""

from __future__ import annotations

from pathlib import Path

from ultralytics.models.yolo.detect import DetectionTrainer

from uod_plugin.common.files import atomic_files, remove_drafts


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
