"""ONNX Runtime, OpenVINO and NNCF each report their use to their makers unless they are told not to."""

import os
import sys


def silence_runtimes() -> None:
    """Call before they are imported, since the import itself is reported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    # Older versions have no such switch. OpenVINO and NNCF both do without this package if it cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
