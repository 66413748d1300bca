"""What a model says about itself: its classes, its input, and its defaults. This is the one place that reads it."""

import ast
from typing import Any, Callable, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

import numpy as np

from ..common.errors import UodError
from ..common.images import Shape, as_shape, fitted
from .letterbox import Letterbox, rounded_up, shown_shape

CONF, IOU = 0.25, 0.7  # for weights that carry none
STORED = ("conf", "iou", "suppress_parts", "calibration", "min_imgsz")
"""The keys that a checkpoint holds in its model's YAML dict, and that go from there into exports and Jetson folders."""
_HEAD_DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "LightDetect": {"iou": 0.45, "calibration": (3.0, -0.4)},  # two levels learn each box, and agree loosely
    "AnchorDetect": {"scored_on_squares": True},
    "RetinaDetect": {"scored_on_squares": True},
}

Size = Union[None, int, Sequence[int]]  # as `imgsz=` takes it: the long side, or height and width


class ModelInfo(NamedTuple):
    names: Tuple[str, ...]  # empty where the file holds none
    imgsz: Shape  # as trained or exported
    min_imgsz: Optional[int]  # with it, the input size follows the source
    static: bool  # whether `imgsz` is the only input that it takes
    stride: int
    channels: int
    conf: Optional[float]  # None where no threshold was chosen for these weights
    iou: float
    suppress_parts: bool
    calibration: Optional[Tuple[float, ...]]  # as `LightDetect` has it; the network itself applies it
    motion: bool
    restore: Any  # an export does this in its graph
    task: str
    head: str
    is_checkpoint: bool
    scored_on_squares: bool  # as the papers' networks are
    single_cls: bool
    has_nms: bool
    precision: str

    @classmethod
    def read(cls, metadata: Mapping[str, Any]) -> "ModelInfo":
        """From the metadata of an export, a Jetson folder or a checkpoint. A missing key gets its value in 0.1.0."""
        given = {key: _literal(value) for key, value in metadata.items() if value is not None}
        values = {**_HEAD_DEFAULTS.get(given.get("head", ""), {}), **given}

        def checked(key: str, test: Callable[[Any], bool], wanted: str, default: Any = None) -> Any:
            if key in values and not test(values[key]):
                raise UodError(f"its {key} is {values[key]!r}, and must be {wanted}")
            return values.get(key, default)

        arguments = checked("args", lambda value: isinstance(value, dict), "a table", {})
        names = checked("names", lambda value: isinstance(value, (dict, list)), "a list of classes", ())
        calibration = checked(
            "calibration", _is_calibration, "[slope, offset] or [slope, offset, speck], with slope and speck above 0"
        )
        return cls(
            names=tuple(map(str, names.values() if isinstance(names, dict) else names)),
            imgsz=as_shape(values.get("imgsz", 0)),
            min_imgsz=checked("min_imgsz", lambda value: type(value) is int and value > 0, "a number of pixels"),
            static=not (values.get("checkpoint") or arguments.get("dynamic")),
            stride=max(int(values.get("stride", 32)), 32),
            channels=int(values.get("channels", 3)),
            conf=checked("conf", _is_share, "a number from 0 to 1"),
            iou=checked("iou", _is_share, "a number from 0 to 1", IOU),
            suppress_parts=checked("suppress_parts", lambda value: isinstance(value, bool), "true or false", False),
            calibration=calibration and tuple(map(float, calibration)),
            motion=bool(values.get("motion")),
            restore=values.get("restore"),
            task=str(values.get("task", "detect")),
            head=str(values.get("head", "")),
            is_checkpoint=bool(values.get("checkpoint")),
            scored_on_squares=bool(values.get("scored_on_squares")),
            single_cls=bool(arguments.get("single_cls")),
            has_nms=bool(arguments.get("nms")),
            precision={8: "INT8", 16: "FP16"}.get(arguments.get("quantize"), "FP32"),
        )

    def stored(self) -> dict:
        """The `STORED` values, as JSON and YAML can hold them."""
        values = {key: getattr(self, key) for key in STORED if getattr(self, key) is not None}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}

    def threshold(self, given: Optional[float] = None, otherwise: float = CONF) -> float:
        """The user's threshold, or else the model's, or else the command's."""
        return next(conf for conf in (given, self.conf, otherwise) if conf is not None)

    def input_size(self, frame: Sequence[int], imgsz: Size = None) -> Shape:
        """The height and width into which a frame of this shape is fitted. A given `imgsz` wins over the model's."""
        if self.static:
            return self.imgsz
        if not imgsz:
            imgsz = max(self.imgsz)
            if self.min_imgsz and not self._has_fixed_filter:
                imgsz = min(max(*frame[:2], self.min_imgsz), imgsz)
        return rounded_up(as_shape(imgsz), self.stride)

    def layout(self, frame: Sequence[int], imgsz: Size = None, rect: bool = True) -> Tuple[Shape, Shape]:
        """A frame's shape once scaled, and that of the padded input: with `rect`, the smallest that holds it."""
        size = self.input_size(frame, imgsz)
        if self.head == "RTDETRDecoder":  # it is trained on stretched images
            return size, size
        shape = fitted(frame, size)
        return shape, rounded_up(shape, self.stride) if rect and not self.static else size

    def letterbox(self, frame: np.ndarray, imgsz: Size = None, rect: bool = True, pixel_aspect: float = 1) -> Letterbox:
        return Letterbox(frame, *self.layout(shown_shape(frame.shape, pixel_aspect), imgsz, rect))

    def check_size(self, imgsz: Size, model: object) -> None:
        """Refuse an `imgsz` that the export named `model` cannot take."""
        if not imgsz:
            return
        asked, (height, width) = rounded_up(as_shape(imgsz), self.stride), self.imgsz
        if self.static and asked not in (self.imgsz, as_shape(max(self.imgsz))):
            cause = f"was exported for {max(self.imgsz)} px (imgsz={height},{width})"
        elif self._has_fixed_filter and max(asked) != max(self.imgsz):
            cause = f"its Wiener filter was made for a long side of {max(self.imgsz)} px"
        else:
            return
        raise UodError(f"{model}: {cause}, and cannot run at imgsz={imgsz}; leave imgsz out, or export again")

    @property
    def _has_fixed_filter(self) -> bool:
        return not self.is_checkpoint and "wiener" in str(self.restore)


def _literal(value: Any) -> Any:
    """ONNX stores all metadata as text."""
    try:
        return ast.literal_eval(value) if isinstance(value, str) else value
    except (ValueError, SyntaxError):
        return value


def _is_share(value: Any) -> bool:
    return isinstance(value, (int, float)) and 0 <= value <= 1


def _is_calibration(value: Any) -> bool:
    are_numbers = isinstance(value, (list, tuple)) and all(isinstance(term, (int, float)) for term in value)
    return are_numbers and len(value) in (2, 3) and min(value[::2]) > 0
