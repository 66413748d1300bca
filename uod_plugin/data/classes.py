"""The class list of an import: renaming, merging, and names that look like slips of the keyboard."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from typing import Mapping, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted
from uod_plugin.data.annotations import Labels, class_name


def final_names(labels: Labels, rename: Mapping[str, str]) -> dict[str, str]:
    """What each class becomes, "" if it is dropped: the declared classes in their order, then the rest sorted."""
    used = {box.name for annotation in labels.annotations for box in annotation.boxes if not box.fault}
    found = [*labels.names, *sorted(used - set(labels.names), key=lambda name: (name.lower(), name))]
    rename = {class_name(old): new for old, new in rename.items()}
    for old in set(rename) - set(map(class_name, found)):
        raise UodError(f"cannot rename {quoted(old)}: the classes are {', '.join(map(quoted, found[:30]))}")
    return {name: class_name(rename.get(class_name(name), name)) for name in found}


def likely_misspellings(box_counts: Mapping[str, int]) -> list[tuple[str, str]]:
    """Pairs of a rare name and a commoner one that differ by case, punctuation or about one letter."""
    commonest_first = sorted(box_counts, key=lambda name: -box_counts[name])
    seen: dict[tuple[str, str], list[int]] = defaultdict(list)
    pairs = []
    for rank, name in enumerate(commonest_first):
        digits = " ".join(re.findall(r"\d+", name))  # sp1 and sp2 are two species
        keys = [(digits, spelling) for spelling in _spellings(name)]
        earlier = [seen[key][0] for key in keys if seen[key]]
        if earlier:
            pairs.append((name, commonest_first[min(earlier)]))
        for key in keys:
            seen[key].append(rank)
    return pairs


def _spellings(name: str) -> Sequence[str]:
    """The bare letters, and those less any one but the first. Names one slip apart share one of these."""
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())
    shorter = [letters[:index] + letters[index + 1 :] for index in range(1, len(letters))]
    return [letters, *shorter] if len(letters) >= 4 else [letters]
