"""The two ways in which we get between Ultralytics and its own functions."""

from __future__ import annotations

import functools
import threading
from collections import Counter
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Callable, Iterator

from uod_plugin.common.errors import UodError

TESTED, SUPPORTED = "==8.4.277", ">=8.4.277,<8.5"  # a user may force a later patch release, if it has all our seams

_missing: list[str] = []
_lock = threading.Lock()
_users: Counter[tuple[Any, str]] = Counter()
_diversions: ContextVar[dict[tuple[Any, str], tuple[Callable[..., Any], ...]]] = ContextVar("diversions")


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Make `owner.name(…)` call `wrapper(original, …)`. If it is missing, only our own models will complain."""
    original = getattr(owner, name, None)
    if original is None:
        _missing.append(name)
        return

    @functools.wraps(original, updated=())
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)


@contextmanager
def diverted(module: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """`wrap` for the length of the block, in this thread alone: a stock model in another thread is not touched."""
    key = (module, name)

    def route(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        for layer in _diversions.get({}).get(key, ()):
            original = functools.partial(layer, original)
        return original(*args, **kwargs)

    with _lock:
        if not _users[key]:
            wrap(module, name, route)
            require_seams()
        _users[key] += 1
    outer = _diversions.get({})
    token = _diversions.set({**outer, key: (*outer.get(key, ()), wrapper)})
    try:
        yield
    finally:
        _diversions.reset(token)
        with _lock:
            _users[key] -= 1
            if not _users[key]:
                setattr(module, name, getattr(module, name).__wrapped__)


def require_seams() -> None:
    """Refuse to run our models on an Ultralytics that we cannot attach to."""
    from ultralytics import __version__
    from ultralytics.utils.checks import check_version

    if _missing or not check_version(__version__, SUPPORTED):
        cause = f"has no {', '.join(_missing)}" if _missing else "is not supported"
        raise UodError(f"ultralytics {__version__} {cause}; run: pip install 'ultralytics{TESTED}'")
