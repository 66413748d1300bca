"""YAML as people write it. Mistakes are ValueErrors that say where they are."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Hashable, Iterable

import yaml

from uod_plugin.common.text import quoted

MAX_VALUES = 50_000  # with every alias written out
_EXPONENT = re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$")
_NAMES = ("title", "label", "models")


class StudyLoader(yaml.SafeLoader):
    """Reads `1e-3` as a number, and a date as text."""

    def construct_document(self, node: yaml.Node) -> Any:
        _check_nodes(node)
        return super().construct_document(node)


StudyLoader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, "+-0123456789")
StudyLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)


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
