"""YAML as people write it, and checks of its parts. Mistakes are ValueErrors that say where they are."""

from __future__ import annotations

import re
from collections import Counter
from difflib import get_close_matches
from typing import Any, Collection, Hashable, Iterable

import yaml

from uod_plugin.common.text import quoted

MAX_VALUES = 50_000  # with every alias written out
_NAMES = ("title", "label", "models")


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, and a date as text."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "+-0123456789")
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)


def parse(text: str) -> Any:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_nodes(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}is not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"is not valid YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None


def _check_nodes(root: yaml.Node) -> None:
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            keys = (key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            once(keys, f"line {node.start_mark.line + 1}: the key")
            nodes += [part for pair in node.value for part in pair]
            for key, value in node.value:
                names = value.value if isinstance(value, yaml.SequenceNode) else [value]
                _keep_as_typed([key, *(names if key.value in _NAMES else ())])
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > MAX_VALUES:
            raise ValueError(f"holds more than {MAX_VALUES:,} values, the limit for a study")


def _keep_as_typed(names: Iterable[yaml.Node]) -> None:
    """YAML would make 25321 of a split called 7:2:1, 8 of the label 010, and False of `off`."""
    for node in names:
        if node.tag.endswith((":int", ":float", ":bool")):
            node.tag = "tag:yaml.org,2002:str"


def once(items: Iterable[Hashable], what: str) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise ValueError(f"{what} {quoted(str(item))} is given twice")


def mapping(value: Any, where: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    """An empty value is an empty mapping. With `keys`, any other key is a mistake."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"{where} must hold lines of the form `key: value`")
    fields = {name(key, f"each key of {where}"): item for key, item in value.items()}
    if len(fields) < len(value):
        raise ValueError(f"{where} has a key twice")
    for key in fields:
        if keys is not None and key not in keys:
            similar = get_close_matches(key.lower(), keys, 1)
            hint = f"did you mean {similar[0]}?" if similar else f"it takes {', '.join(keys)}"
            raise ValueError(f"{where} has an unknown key {quoted(key)}; {hint}")
    return fields


def listed(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise ValueError(f"{where} must be a list that is not empty, such as [a, b]")
    return value


def name(value: Any, where: str) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int, float)) or not str(value).strip():
        raise ValueError(f"{where} must be text; put words such as no and off in quotes")
    if len(str(value)) > 1000 or "\0" in str(value):
        raise ValueError(f"{where} must be text of up to 1,000 characters")
    return str(value).strip()


def whole(value: Any, where: str) -> int:
    if type(value) is not int or not 0 <= value < 2**31:
        raise ValueError(f"{where} must be a whole number from 0 to {2**31 - 1:,}")
    return value


def choice(value: Any, where: str, choices: Collection[str]) -> str:
    word = name(value, where).lower().replace("-", "_")
    if word not in choices:
        raise ValueError(f"{where} must be {' or '.join(choices)}")
    return word
