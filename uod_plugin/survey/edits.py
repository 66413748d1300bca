"""What one decision can do to one recording. These are the log's format, and what the review page sends.

An animal is known by its track's number, or by the key that it was given when a person made it. `sample` is a place in
the scan's samples, and `xyxy` is in the frame's pixels.
"""

from typing import Dict, List, Literal, Optional, Tuple, Union

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import Annotated

LONGEST_NAME = 120
MOST = 99999  # animals in one typed count
REJECTED = ""  # in place of a name

Key = Annotated[str, Field(pattern=r"^([1-9][0-9]{0,8}|n[0-9a-z]{1,40})$")]
NewKey = Annotated[str, Field(pattern=r"^n[0-9a-z]{1,40}$")]
Species = Annotated[str, Field(min_length=1)]
Sample = Annotated[int, Field(ge=0)]
Xyxy = Tuple[float, float, float, float]
Typed = Tuple[Species, Annotated[int, Field(ge=0, le=MOST)], Optional[Sample]]  # name, MaxN, and where it was seen


class _Edit(BaseModel):
    """`check` ties it to the boxes that its reviewer saw."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    recording: str
    check: str


class _Verdict(_Edit):
    """`was` has the earlier verdicts that the reviewer saw. To overrule any other is a conflict."""

    animals: List[Key]
    was: Dict[Key, str] = {}


class Name(_Verdict):
    op: Literal["name"] = "name"
    name: Species
    is_suggested: bool = False


class Reject(_Verdict):
    op: Literal["reject"] = "reject"


class Add(_Edit):
    """A box for a new animal, or a further one for a known animal. A point has a box whose size means nothing.

    `beside` has the added animals that the reviewer saw in this frame. Any other in the same place is this one.
    """

    op: Literal["add"] = "add"
    animal: Key
    sample: Sample
    xyxy: Xyxy
    is_point: bool = False
    beside: List[Key] = []


class Move(_Edit):
    op: Literal["move"] = "move"
    animal: Key
    sample: Sample
    xyxy: Xyxy


class Remove(_Edit):
    op: Literal["remove"] = "remove"
    animal: Key
    sample: Sample


class Split(_Edit):
    """From `sample` on, the boxes are those of the animal `new`."""

    op: Literal["split"] = "split"
    animal: Key
    sample: Sample
    new: NewKey


class Mask(_Edit):
    """Without `xyxy`, the mask is taken away."""

    op: Literal["mask"] = "mask"
    mask: NewKey
    xyxy: Optional[Xyxy] = None


class Confirm(_Edit):
    """Every animal in the frame has a box."""

    op: Literal["confirm"] = "confirm"
    sample: Sample


class Count(_Edit):
    """The first count replaces the model's for one class, and any more are other species. None takes it back."""

    op: Literal["count"] = "count"
    class_id: Sample
    counts: List[Typed]
    was: List[Typed] = []


Edit = Annotated[Union[Name, Reject, Add, Move, Remove, Split, Mask, Confirm, Count], Field(discriminator="op")]


class Decision(BaseModel):
    """One action of one person, in any number of recordings. To redo is to undo the undoing."""

    model_config = ConfigDict(extra="forbid")
    id: Annotated[str, Field(pattern=r"^[0-9a-z]{8,64}$")]
    who: Annotated[str, Field(max_length=LONGEST_NAME)]
    time_ms: int = 0
    edits: List[Edit] = []
    undoes: Optional[str] = None


def names_in(edit: Edit) -> List[str]:
    if isinstance(edit, Count):
        return [name for name, _, _ in edit.counts]
    return [edit.name] if isinstance(edit, Name) else []
