"""The keys of a study file and their types. A mistake is a ValueError that says where it is."""

# No `from __future__ import annotations`: pydantic evaluates them, also on Python 3.8.

from difflib import get_close_matches
from typing import Any, ClassVar, Dict, List, Literal, Mapping, Optional, Type, Union

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictFloat,
    StrictInt,
    ValidationError,
    model_validator,
)
from typing_extensions import Annotated

from uod_plugin.common.text import quoted

Text = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Whole = Annotated[StrictInt, Field(ge=0, lt=2**31)]
Number = Union[StrictInt, StrictFloat]
_Word = BeforeValidator(lambda word: str(word).strip().lower().replace("-", "_"))

_TEXT = "text of up to 1,000 characters; put words such as no and off in quotes"
_WHOLE = f"from 0 to {2**31 - 1:,}"
_LINES = "lines of the form `key: value`"


class _Section(BaseModel):
    """Each field's description ends the sentence "it must be"."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)
    short_for: ClassVar[str] = ""  # the key that a bare word stands for

    @model_validator(mode="before")
    @classmethod
    def _without_empty_values(cls, value: Any) -> Any:
        value = {cls.short_for: value} if cls.short_for and isinstance(value, str) else {} if value is None else value
        return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


class ModelEntry(_Section):
    short_for: ClassVar[str] = "model"
    model: Text = Field(description="given, as a file name")
    label: Optional[Text] = Field(None, description=_TEXT)
    options: Dict[Text, Any] = Field({}, description=_LINES)


class SplitEntry(_Section):
    short_for: ClassVar[str] = "data"
    data: Optional[Text] = Field(None, description=_TEXT)
    by: Optional[Text] = Field(None, description=_TEXT)
    ratio: Optional[List[Number]] = Field(None, description="a list of numbers, such as [8, 1, 1]")
    folds: Optional[Whole] = Field(None, description=f"a whole number {_WHOLE}")
    seed: Whole = Field(0, description=f"a whole number {_WHOLE}")
    models: Optional[List[Text]] = Field(None, min_length=1, description="a list of labels that is not empty")


class StudyFile(_Section):
    title: Optional[Text] = Field(None, description=_TEXT)
    data: Optional[Text] = Field(None, description=_TEXT)
    splits: Dict[Text, SplitEntry] = Field({}, description=_LINES)
    models: List[ModelEntry] = Field(min_length=1, description="a list that is not empty, such as [a.yaml, b.yaml]")
    options: Dict[Text, Any] = Field({}, description=_LINES)
    grid: Dict[Text, Annotated[List[Any], Field(min_length=1)]] = Field({}, description="lines such as `lr0: [a, b]`")
    seeds: List[Whole] = Field([0], min_length=1, description=f"a list of whole numbers {_WHOLE}")
    checkpoint: Annotated[Literal["best", "last"], _Word] = Field("best", description="best or last")
    by: Optional[Text] = Field(None, description=_TEXT)
    metric: Annotated[Literal["map50", "map50_95"], _Word] = Field("map50", description="map50 or map50_95")
    conf: Number = Field(0.25, ge=0.001, le=1, description="a number from 0.001 to 1")


def validated(document: Any) -> StudyFile:
    try:
        return StudyFile.model_validate(document)
    except ValidationError as error:
        # A misspelt key comes first, since it may be why another is missing.
        raise ValueError(_message(min(error.errors(), key=lambda one: one["type"] != "extra_forbidden"))) from None


def _message(error: Mapping[str, Any]) -> str:
    place, where = error["loc"], "the study"
    section: Type[_Section] = StudyFile
    if place[:1] == ("models",) and place[1:]:
        place, where, section = place[2:], f"model {place[1] + 1}", ModelEntry
    elif place[:1] == ("splits",) and place[1:] and place[2:] != ("[key]",):
        place, where, section = place[2:], f"the split {quoted(str(place[1]))}", SplitEntry
    if not place:
        return f"{where} must hold {_LINES}"
    key, fields = str(place[0]), section.model_fields
    if key in fields:
        return ("" if section is StudyFile else f"{where}: ") + f"{key} must be {fields[key].description}"
    similar = get_close_matches(key.lower(), fields, 1)
    hint = f"did you mean {similar[0]}?" if similar else f"it takes {', '.join(fields)}"
    return f"{where} has an unknown key {quoted(key)}; {hint}"
