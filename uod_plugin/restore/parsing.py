"""The value of `restore=`, as typed in a shell or stored in a YAML."""

from __future__ import annotations

import re
from typing import Any, Mapping

from uod_plugin.common.errors import UodError
from uod_plugin.restore.restoration import PARAMETERS, RANGES, Restoration, require_within

_CHOICES = f"choose off, auto, {', '.join(PARAMETERS)}, or parameters such as wiener:k=4,r=0.05,gamma=0.9"


def parse_restoration(value: Any, size: int) -> Restoration | None:
    """The restoration for images whose long side is `size`, or None for off. `auto` is for the caller to `search`.

    Parameters belong to `size`, unless the value states a size of its own: then they are rescaled from that one.
    """
    if value is None or value is False or str(value).strip().lower() in ("off", "none", "false"):
        return None
    if isinstance(value, Restoration):
        return value.at_size(size)
    if value is True:
        value = "wiener"
    if not isinstance(value, (str, Mapping)):
        raise UodError(f"restore: cannot use {value!r}; {_CHOICES}")

    fields: dict[str, Any] = {}
    for key, given in _pairs(value) if isinstance(value, str) else value.items():
        name = str(key).strip().lower()
        if name in fields:
            raise UodError(f"restore: {name} is given twice")
        fields[name] = given
    typed = str(fields.pop("method", "wiener")).strip()
    method = re.sub(r"^gr[ae]y[-_ ]?world$", "grey-world", typed.lower())
    if method not in PARAMETERS:
        raise UodError(f"restore: unknown method {typed!r}; {_CHOICES}")
    numbers = {name: _number(method, name, given) for name, given in fields.items()}
    if "k" in numbers and "size" not in numbers:
        require_within("k", numbers["k"], *RANGES["k"])
    return Restoration(method, **{"size": size, **numbers}).at_size(size)


def _pairs(text: str) -> list[tuple[str, str]]:
    """`wiener:k=4,r=0.05` as (name, value) pairs; a first word without `=` is the method."""
    parts = [part.partition("=") for part in re.split(r"[:,]", text.strip().rstrip(":,"))]
    if not parts[0][1]:
        parts[0] = ("method", "=", parts[0][0])
    if not all(equals for _, equals, _ in parts):
        raise UodError(f"restore: cannot read {text!r}; {_CHOICES}")
    return [(name, given) for name, _, given in parts]


def _number(method: str, name: str, given: Any) -> Any:
    if name not in (*PARAMETERS[method], "size"):
        raise UodError(f"restore: {method} has no parameter {name!r}; it has {', '.join(PARAMETERS[method]) or 'none'}")
    try:
        return float(str(given))
    except ValueError:
        limits = " from {:g} to {:g}".format(*RANGES[name]) if name in RANGES else ""
        raise UodError(f"restore: {name} must be a number{limits}, not {given!r}") from None
