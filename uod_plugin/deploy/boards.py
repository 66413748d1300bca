"""The boards, and what each Jetson's TensorRT can read.

The operators are those of onnx-tensorrt's `docs/operators.md` for 8.5. Those of 8.2 are the same, less what its
changelog adds in 8.4 and 8.5, and less HardSwish and OneHot, whose first version it does not give. Those of
10.13 add what the table for 10.15 has up to opset 20, as far as a detector has use for it.
"""

from __future__ import annotations

from dataclasses import dataclass

from uod_plugin.common.errors import UodError

OPSET = 13
"""What we export. Every board reads it, and so does the last ONNX Runtime for Python 3.6."""

# NonMaxSuppression is left out: before 8.5 it is experimental.
_TENSORRT_8_2 = frozenset(
    """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast Ceil Celu Clip
    Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace DequantizeLinear Div Dropout Einsum
    Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gemm GlobalAveragePool
    GlobalLpPool GlobalMaxPool Greater GreaterOrEqual HardSigmoid Identity If InstanceNormalization IsNaN LRN LSTM
    LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization LpPool MatMul Max MaxPool Mean Min Mul Neg Not Or
    PRelu Pad Pow QuantizeLinear RNN Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize ReverseSequence Round Scan Scatter
    ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split
    Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Unsqueeze Upsample Where
    """.split()  # noqa: SIM905
)
_TENSORRT_8_5 = _TENSORRT_8_2 | frozenset(
    """
    GridSample HardSwish MeanVarianceNormalization Mod NonMaxSuppression NonZero OneHot RandomNormal RandomNormalLike
    RandomUniform RandomUniformLike RoiAlign Shrink Trilu Xor
    """.split()  # noqa: SIM905
)
_TENSORRT_10_13 = _TENSORRT_8_5 | {"CastLike", "Gelu", "GroupNormalization", "IsInf", "LayerNormalization", "Mish"}


@dataclass(frozen=True)
class Board:
    """`tensorrt` is the oldest version that the board is checked against, and None for one that runs on its CPU."""

    name: str
    tensorrt: str | None = None
    max_opset: int = 0
    operators: frozenset[str] = frozenset()
    has_int8: bool = False
    gets_updates: bool = False  # of JetPack, which may bring TensorRT 11

    def check_precision(self, quantize: int | None) -> None:
        if quantize not in (None, 32, 16, 8):
            raise UodError(f"--quantize {quantize}: choose from 32, 16 and 8")
        if quantize == 8 and not self.has_int8:
            lacking = "GPU has no INT8 arithmetic" if self.tensorrt else "NCNN export has no INT8"
            raise UodError(f"--quantize 8: the {self.name}'s {lacking}; use 16")


BOARDS = {
    board.name: board
    for board in (
        Board("nano", "8.2", 13, _TENSORRT_8_2),
        Board("xavier", "8.5", 17, _TENSORRT_8_5, has_int8=True),
        Board("orin", "8.5", 17, _TENSORRT_8_5, has_int8=True, gets_updates=True),  # as in JetPack 5
        Board("thor", "10.13", 20, _TENSORRT_10_13, has_int8=True, gets_updates=True),
        Board("pi5"),
    )
}


def find_board(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise UodError(f"--board {name}: choose from {', '.join(BOARDS)}. An Orin Nano is an orin.")
    return BOARDS[name.lower()]
