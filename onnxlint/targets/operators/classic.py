"""What NVIDIA's documents and open-source parser say of classic TensorRT. Nothing here is measured.

The operator tables are those of 8.6, 10.0, 10.1, 10.15 and 11.1; the changelog dates the changes between
them. The tables' type columns are stricter than the parser, so only a check that was read in the parser's
source makes a type an error.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

OPERATOR_TABLE = "https://github.com/onnx/onnx-tensorrt/blob/main/docs/operators.md"
PARSER = "https://github.com/onnx/onnx-tensorrt/tree/release/10.1-GA"
CHECKERS = "https://github.com/onnx/onnx-tensorrt/blob/main/onnxOpCheckers.cpp"
CHANGELOG = "https://github.com/NVIDIA/TensorRT/blob/v11.1/CHANGELOG.md"

#: The newest release whose operator table was read. Of later ones we know only what they announce.
LAST_TABLE = "11.1"

_REDUCTIONS = """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare"""
_IMPORTED_FROM = {
    "8.6": f"""Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast Ceil
        Celu Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace
        DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather
        GatherElements GatherND Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual
        GridSample GroupNormalization HardSigmoid HardSwish Identity If ImageScaler InstanceNormalization IsInf
        IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization LpPool
        MatMul Max MaxPool Mean MeanVarianceNormalization Min Mod Mul Neg NonMaxSuppression NonZero Not OneHot
        Or PRelu Pad ParametricSoftplus Pow QuantizeLinear RNN RandomNormal RandomNormalLike RandomUniform
        RandomUniformLike Range Reciprocal Relu Reshape Resize ReverseSequence RoiAlign Round ScaledTanh Scan
        Scatter ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus
        Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu
        Unsqueeze Upsample Where Xor {_REDUCTIONS}""",
    "10.0": "CastLike Gelu Hardmax Mish",
    "10.1": "DeformConv",
    "10.4": "BlackmanWindow HammingWindow HannWindow",
    "10.5": "STFT",
    "10.14": "Attention",
    "10.15": "RMSNormalization RotaryEmbedding TensorScatter",
    "11.0": "Swish TRT_Attention TRT_KVCacheUpdate TRT_MoE",
    "11.2": "DFT",
}


class Restriction(NamedTuple):
    """Values of a feature that the parser refuses. table.py names the features; `first` and `last` are included."""

    ops: str
    feature: str
    values: str
    source: str
    first: str | None = None
    last: str | None = None


_NOT_BOOL = "float32 float16 bfloat16 int8 int32 int64"
_NOT_STORED = "computed runtime"
_RANDOM = "RandomNormal RandomNormalLike RandomUniform RandomUniformLike"

RESTRICTIONS = (
    Restriction("Add Div Greater GreaterOrEqual Less LessOrEqual Max Min Mul Pow Sub Sum", "type 0", "bool", PARSER),
    Restriction("And Or Xor", "type 0", _NOT_BOOL, PARSER),
    Restriction("DepthToSpace GridSample Resize Upsample", "type 0", "bool", PARSER),
    Restriction("Gemm MatMul PRelu", "type 0", "int32 int64", PARSER),
    Restriction("Pow", "type 0", "int32 int64", CHANGELOG, last="10.11"),
    Restriction("Pow", "type 1", "int32 int64", CHANGELOG, last="10.7"),
    Restriction("Range", "type 0", "float16 bfloat16 int8 bool", PARSER),
    Restriction("CumSum", "supply 1", _NOT_STORED, OPERATOR_TABLE, last="10.7"),
    Restriction("CumSum", "supply 1", "runtime", OPERATOR_TABLE, first="10.8"),
    Restriction("Dropout", "supply 2", _NOT_STORED, OPERATOR_TABLE, first="10.1"),
    Restriction("Pad", "supply 3", _NOT_STORED, OPERATOR_TABLE, "10.0", "10.3"),
    Restriction(_REDUCTIONS, "supply 1", _NOT_STORED, OPERATOR_TABLE),
    Restriction("Slice", "supply 3", _NOT_STORED, OPERATOR_TABLE, last="10.2"),
    Restriction("Squeeze Unsqueeze", "supply 1", _NOT_STORED, OPERATOR_TABLE, last="10.6"),
    Restriction("Squeeze Unsqueeze", "supply 1", "runtime", OPERATOR_TABLE, first="10.7"),
    Restriction("STFT", "supply 1", _NOT_STORED, OPERATOR_TABLE),
    Restriction("STFT", "supply 2", _NOT_STORED, OPERATOR_TABLE),
    Restriction("BatchNormalization", "attribute training_mode", "1", CHECKERS, first="10.0"),
    Restriction("LpNormalization LpPool", "attribute p", "3", CHECKERS, first="10.0"),
    Restriction("LSTM", "attribute input_forget", "1", OPERATOR_TABLE, first="10.1"),
    Restriction("Mod", "attribute fmod", "0", PARSER, first="10.1"),
    Restriction("Pad", "attribute mode", "wrap", CHANGELOG, last="8.6"),
    Restriction(_RANDOM, "attribute dtype", "11 16", CHECKERS, first="10.0"),
    Restriction("Resize", "attribute antialias", "1", OPERATOR_TABLE, first="10.0"),
    Restriction("Resize", "attribute keep_aspect_ratio_policy", "not_larger not_smaller", OPERATOR_TABLE, "10.0"),
    Restriction(
        "Resize", "attribute coordinate_transformation_mode", "half_pixel_symmetric tf_crop_and_resize", OPERATOR_TABLE
    ),
    Restriction("TensorScatter", "attribute axis", "1 3 -1 -3", OPERATOR_TABLE),
    Restriction("BatchNormalization", "output", "1 2", CHECKERS, first="10.0"),
    Restriction("LayerNormalization", "output", "1 2", OPERATOR_TABLE, first="10.1"),
)

#: Types that the operator table lists although TensorRT-RTX refuses them, so that refusal isn't carried over.
LISTED_TYPES = {
    "float16": "Celu MeanVarianceNormalization",
    "bfloat16": """Celu GlobalLpPool GRU HardSwish LpNormalization LpPool MeanVarianceNormalization
        RandomNormalLike RandomUniformLike Shrink""",
    "int32": "Gelu IsNaN Mean ReduceL2 ReduceLogSum ReduceLogSumExp Relu TensorScatter",
    "int64": "Gelu IsNaN Mean ReduceL2 ReduceLogSum ReduceLogSumExp",
}


@cache
def first_releases() -> dict[str, str]:
    """The first release that imports each operator."""
    return {op: release for release, ops in _IMPORTED_FROM.items() for op in ops.split()}


@cache
def restrictions(op: str) -> list[Restriction]:
    return [restriction for restriction in RESTRICTIONS if op in restriction.ops.split()]
