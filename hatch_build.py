"""Requires whichever build of ONNX Runtime is installed already, and otherwise the one for a CPU.

All builds write the same files, and pip knows no "one of these". A fixed requirement on `onnxruntime` would so
overwrite a user's `onnxruntime-gpu`.
"""

from __future__ import annotations

import site
from importlib.metadata import distributions
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class Requirements(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = [*self.config["dependencies"], _onnx_runtime()]


def _onnx_runtime() -> str:
    # pip builds with the Python that it installs into, but takes these folders off its path.
    folders = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    builds = [
        found.metadata["Name"]
        for found in distributions(path=folders)
        if "\nonnxruntime/__init__.py," in f"\n{found.read_text('RECORD')}"
    ]
    return min(builds, key=len, default="onnxruntime")
