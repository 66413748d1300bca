"""PASCAL VOC: one XML file an image."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import check_size, stated_size
from uod_plugin.data.annotations import Annotation, Box, Labels


def read_voc(path: Path) -> Labels:
    check_size(path, limit_mib=16)
    try:
        root = ElementTree.parse(path).getroot()
    except DefusedXmlException:
        raise UodError(f"{path}: declares XML entities, which are not allowed") from None
    except (ParseError, LookupError, ValueError) as error:
        raise UodError(f"{path}: is not valid XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise UodError(f"{path}: is not PASCAL VOC: it does not begin with <annotation>")
    boxes = tuple(_box(item, f"object {count}") for count, item in enumerate(root.iter("object"), start=1))
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    # Files get renamed and <filename> does not, so the XML file's own name comes first.
    names = (f"{path.stem}.jpg", root.findtext("filename", "").strip())
    return Labels((), [Annotation(path, names, boxes, size)])


def _box(item: Element, place: str) -> Box:
    if item.find("bndbox") is None:
        return Box.faulty(place, "has no <bndbox>")
    corners = [item.findtext(f"bndbox/{corner}", "") for corner in ("xmin", "ymin", "xmax", "ymax")]
    return Box.from_text(item.findtext("name", ""), corners, place)
