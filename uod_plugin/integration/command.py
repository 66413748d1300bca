"""The `yolo` command line: lets our options through, and ends a run of ours with one line on bad input."""

from __future__ import annotations

import sys
import traceback
from difflib import get_close_matches
from typing import Any, Callable, Iterable

from uod_plugin.common.console import tolerate_any_encoding
from uod_plugin.common.errors import UodError
from uod_plugin.common.startup import exit_quickly
from uod_plugin.integration.lookup import DEMO
from uod_plugin.integration.options import DEFAULTS, take_options
from uod_plugin.integration.ownership import is_our_file
from uod_plugin.integration.privacy import go_private
from uod_plugin.integration.seams import wrap


def patch(cfg: Any) -> None:
    wrap(cfg, "entrypoint", _entrypoint)
    wrap(cfg, "check_dict_alignment", _check_dict_alignment)


def _entrypoint(stock: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    try:
        stock(*args, **kwargs)
    except UodError as error:
        sys.exit(f"error: {error}")
    except (OSError, ValueError, TypeError, AssertionError, RuntimeError) as error:
        # Ultralytics refuses a device, an optimiser or a file with these. From anywhere else they are bugs.
        origin = list(traceback.walk_tb(error.__traceback__))[-1][0].f_globals.get("__name__", "")
        if go_private.cache_info().currsize and (isinstance(error, OSError) or origin.startswith("ultralytics.")):
            sys.exit(f"error: {error}")
        raise


def _check_dict_alignment(stock: Callable[..., None], base: Any, custom: Any, *args: Any, **kwargs: Any) -> None:
    if "train" not in base:  # only the command line's table of names has the modes in it
        return stock(base, custom, *args, **kwargs)
    if list(custom.values()) == [""]:  # a word that it could not parse
        [word] = custom
        if word.rstrip("=") in DEFAULTS:
            raise UodError(f"'{word}' needs a value, as in {word.rstrip('=')}=VALUE")
        return stock(base, custom, *args, **kwargs)
    options = take_options(custom)
    resume = custom.get("resume")
    if "model" not in custom and is_our_file(resume):
        custom["model"] = resume  # or a default model is downloaded, only to be thrown away
    if is_our_file(custom.get("model")):
        tolerate_any_encoding()
        exit_quickly()
        check_arguments(custom, also_valid=base)
        if custom.get("mode", "train") == "train" and custom.get("data") is None and not resume:
            custom["data"] = DEMO
    stock(base, custom, *args, **kwargs)
    custom.update(options)
    return None


def check_arguments(arguments: dict[str, Any], also_valid: Iterable[str] = ()) -> None:
    """Ultralytics' own checks of names and values, as a short error."""
    from ultralytics import cfg

    cfg._handle_deprecation(arguments)
    valid = {*cfg.DEFAULT_CFG_DICT, *DEFAULTS, *also_valid, "augmentations", "save_dir"}
    for name in arguments.keys() - valid:
        similar = get_close_matches(name, valid)
        raise UodError(f"'{name}' is not an option" + (f"; did you mean {' or '.join(similar)}?" if similar else ""))
    try:
        cfg.check_cfg(dict(arguments))
    except (TypeError, ValueError) as error:
        raise UodError(str(error)) from None
    if arguments.get("tile"):  # backgrounds, restoration and fitted anchors all take an input to be a whole image
        raise UodError("tile= does not work with uod_plugin's models and options; for small animals, raise imgsz")
    if str(arguments.get("imgsz")) == "-1":  # restoration and backgrounds are set up before Ultralytics would choose
        raise UodError("imgsz=-1 does not work with uod_plugin's models and options; give a size, such as 640")
