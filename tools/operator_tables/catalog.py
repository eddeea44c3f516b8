"""One ordinary use of each operator, and the attribute values to try on it.

Quantization, attention and control flow have rules of their own, so only their names are probed.
"""

from __future__ import annotations

from typing import Any

from tools.operator_tables.specimen import Operand, Specimen, constant, data, weights


def node(op: str, *operands: Operand | None, opset: int = 21, outputs: int = 1, **attributes: Any) -> Specimen:
    return Specimen(op, operands, attributes, tuple(range(outputs)), opset)


MATRIX, IMAGE, FLAGS = data(4, 4), data(1, 4, 4, 4), data(4, 4, dtype="bool")
CHANNELS, SEQUENCE = weights(4), data(2, 1, 4)
PLACES = constant([[0, 1, 2, 3]])

UNARY = """Abs Acos Acosh ArgMax ArgMin Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp EyeLike Flatten
    Floor Gelu HardSigmoid HardSwish Hardmax Identity IsInf IsNaN LeakyRelu Log LogSoftmax LpNormalization
    Mish Neg NonZero RandomNormalLike RandomUniformLike Reciprocal Relu Round Selu Shape Shrink Sigmoid Sign
    Sin Sinh Size Softmax Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Transpose"""
BINARY = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual MatMul Max Mean Min Mul Pow PRelu Sub Sum"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
RECURRENT_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def _recurrent(op: str, directions: int = 1) -> Specimen:
    rows = 4 * RECURRENT_GATES[op]
    matrix, bias = weights(directions, rows, 4), weights(directions, 2 * rows)
    direction = "bidirectional" if directions == 2 else "forward"
    return node(op, SEQUENCE, matrix, matrix, bias, hidden_size=4, direction=direction)


SPECIMENS = [
    *(node(op, MATRIX) for op in UNARY.split()),
    *(node(op, MATRIX, MATRIX) for op in BINARY.split()),
    *(node(op, FLAGS, FLAGS) for op in ("And", "Or", "Xor")),
    *(node(f"Reduce{kind}", MATRIX, constant([1])) for kind in REDUCTIONS.split()),
    *(node(f"{kind}Pool", IMAGE, kernel_shape=[2, 2]) for kind in ("Average", "Lp", "Max")),
    *(node(f"Global{kind}Pool", IMAGE) for kind in ("Average", "Lp", "Max")),
    *(node(f"{kind}Window", constant(8)) for kind in ("Blackman", "Hamming", "Hann")),
    *(node(op, IMAGE, weights(4, 4, 1, 1), CHANNELS) for op in ("Conv", "ConvTranspose")),
    *(node(op, IMAGE, blocksize=2) for op in ("DepthToSpace", "SpaceToDepth")),
    *(node(op, shape=[4, 4]) for op in ("RandomNormal", "RandomUniform")),
    *(_recurrent(op) for op in RECURRENT_GATES),
    node("ImageScaler", IMAGE, bias=[1.0] * 4),
    node("BatchNormalization", IMAGE, CHANNELS, CHANNELS, CHANNELS, CHANNELS),
    node("Cast", MATRIX, to=1),
    node("CausalConvWithState", data(1, 4, 8), weights(4, 1, 2), opset=27, outputs=2),
    node("Clip", MATRIX, constant(0, "float32"), constant(6, "float32")),
    node("Concat", MATRIX, MATRIX, axis=0),
    node("ConstantOfShape", constant([4, 4])),
    node("CumSum", MATRIX, constant(1)),
    node("DeformConv", IMAGE, weights(4, 4, 1, 1), data(1, 2, 4, 4)),
    node("Dropout", MATRIX, constant(0.5, "float32"), constant(False, "bool")),
    node("Einsum", MATRIX, MATRIX, equation="ij,jk->ik"),
    node("Expand", MATRIX, constant([2, 4, 4])),
    node("Gather", MATRIX, PLACES),
    node("GatherElements", MATRIX, PLACES),
    node("GatherND", MATRIX, constant([[0, 1]])),
    node("Gemm", MATRIX, weights(4, 4), CHANNELS),
    node("GridSample", IMAGE, data(1, 4, 4, 2)),
    node("GroupNormalization", IMAGE, CHANNELS, CHANNELS, num_groups=2),
    node("InstanceNormalization", IMAGE, CHANNELS, CHANNELS),
    node("LayerNormalization", MATRIX, CHANNELS, CHANNELS),
    node(
        "LinearAttention",
        *[data(1, 4, 8)] * 3,
        opset=27,
        outputs=2,
        q_num_heads=2,
        kv_num_heads=2,
        update_rule="linear",
    ),
    node("LRN", IMAGE, size=3),
    node("MeanVarianceNormalization", IMAGE),
    node("Mod", MATRIX, MATRIX, fmod=1),
    node("NonMaxSuppression", data(1, 4, 4), data(1, 1, 4), constant([2])),
    node("Not", FLAGS),
    node("OneHot", data(4, dtype="int64"), constant(4), constant([0, 1], "float32")),
    node("Pad", MATRIX, constant([1, 1]), constant(0, "float32"), constant([1])),
    node("Range", constant(0), constant(4), constant(1)),
    node("Reshape", MATRIX, constant([2, 8])),
    node("Resize", IMAGE, None, constant([1, 1, 2, 2], "float32")),
    node("ReverseSequence", MATRIX, constant([1, 2, 3, 4])),
    node("RMSNormalization", MATRIX, CHANNELS, opset=23),
    node("RoiAlign", IMAGE, data(1, 4), constant([0])),
    node("RotaryEmbedding", IMAGE, weights(8, 2), weights(8, 2), PLACES, opset=23),
    node("Scatter", MATRIX, PLACES, data(1, 4), opset=10),
    node("ScatterElements", MATRIX, PLACES, data(1, 4)),
    node("ScatterND", MATRIX, constant([[0]]), data(1, 4)),
    node("Slice", MATRIX, constant([0]), constant([2]), constant([1]), constant([1])),
    node("Split", MATRIX, constant([1, 3]), outputs=2),
    node("Squeeze", IMAGE, constant([0])),
    node("STFT", data(1, 32, 1), constant(4), weights(8), constant(8)),
    node("Swish", MATRIX, opset=24),
    node("TensorScatter", IMAGE, data(1, 4, 1, 4), data(1, dtype="int64"), opset=24),
    node("Tile", MATRIX, constant([1, 2])),
    node("TopK", MATRIX, constant([2]), outputs=2),
    node("Trilu", MATRIX, constant(1)),
    node("Unsqueeze", MATRIX, constant([0])),
    node("Upsample", IMAGE, constant([1, 1, 2, 2], "float32"), opset=9),
    node("Where", FLAGS, MATRIX, MATRIX),
]

_DTYPES = [1, 2, 3, 6, 7, 9, 10, 11, 16]
_TRANSFORMS = """half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric
    tf_half_pixel_for_nn tf_crop_and_resize"""
_RECURRENT: dict[str, list[Any]] = {"layout": [1], "clip": [1.0], "direction": ["reverse"]}

ATTRIBUTES: dict[str, dict[str, list[Any]]] = {
    "ArgMax": {"select_last_index": [1]},
    "ArgMin": {"select_last_index": [1]},
    "AveragePool": {"auto_pad": ["SAME_UPPER", "SAME_LOWER", "VALID"], "ceil_mode": [1]},
    "BatchNormalization": {"training_mode": [1]},
    "BlackmanWindow": {"output_datatype": _DTYPES},
    "Conv": {"auto_pad": ["SAME_UPPER", "SAME_LOWER", "VALID"]},
    "ConvTranspose": {"auto_pad": ["SAME_UPPER", "SAME_LOWER", "VALID"]},
    "CumSum": {"exclusive": [1], "reverse": [1]},
    "DepthToSpace": {"mode": ["CRD"]},
    "EyeLike": {"dtype": _DTYPES},
    "Gelu": {"approximate": ["tanh"]},
    "GlobalLpPool": {"p": [1, 3]},
    "GridSample": {
        "mode": ["linear", "bilinear", "nearest", "cubic", "bicubic"],
        "padding_mode": ["border", "reflection"],
    },
    "GroupNormalization": {"stash_type": [0, 10, 11, 16]},
    "GRU": {**_RECURRENT, "linear_before_reset": [1]},
    "HammingWindow": {"output_datatype": _DTYPES},
    "HannWindow": {"output_datatype": _DTYPES},
    "LayerNormalization": {"stash_type": [0, 10, 11, 16]},
    "LpNormalization": {"p": [1, 3]},
    "LpPool": {"p": [1, 3], "ceil_mode": [1]},
    "LSTM": {**_RECURRENT, "input_forget": [1]},
    "MaxPool": {"auto_pad": ["SAME_UPPER", "SAME_LOWER", "VALID"], "ceil_mode": [1], "storage_order": [1]},
    "Mod": {"fmod": [0]},
    "Pad": {"mode": ["reflect", "edge", "wrap", "symmetric"]},
    "RandomNormal": {"dtype": [10, 11, 16]},
    "RandomNormalLike": {"dtype": [10, 11, 16]},
    "RandomUniform": {"dtype": [10, 11, 16]},
    "RandomUniformLike": {"dtype": [10, 11, 16]},
    "Reshape": {"allowzero": [1]},
    "Resize": {
        "antialias": [1],
        "coordinate_transformation_mode": _TRANSFORMS.split(),
        "exclude_outside": [1],
        "keep_aspect_ratio_policy": ["not_larger", "not_smaller"],
        "mode": ["linear", "cubic", "bilinear", "bicubic"],
        "nearest_mode": ["round_prefer_ceil", "floor", "ceil"],
    },
    "RMSNormalization": {"stash_type": [0, 10, 11, 16]},
    "RNN": _RECURRENT,
    "RotaryEmbedding": {"interleaved": [1]},
    "STFT": {"onesided": [0]},
    "TensorScatter": {"mode": ["circular"], "axis": [1, 2, 3, -1, -3]},
    "TopK": {"largest": [0], "sorted": [0]},
    "Upsample": {"mode": ["linear", "bilinear", "cubic"]},
}

# Names that neither ONNX nor ONNX Runtime defines, from NVIDIA's open-source parser and documentation.
VENDOR_OPERATORS = """TRT_Attention TRT_AveragePool TRT_BlockDequantize TRT_BlockQuantize TRT_Conv TRT_Deconv
    TRT_DynamicQuantize TRT_FloorDiv TRT_FP4DynamicQuantize TRT_FP8DequantizeLinear TRT_FP8QuantizeLinear
    TRT_FullyConnected TRT_Gather TRT_INT4DequantizeLinear TRT_INT4QuantizeLinear TRT_KVCacheUpdate TRT_MatMul
    TRT_MaxAverageBlendPool TRT_MaxPool TRT_MoE TRT_MXFP8DequantizeLinear TRT_MXFP8DynamicQuantize
    TRT_MXFP8QuantizeLinear TRT_QuantizedAttention TRT_RaggedSoftmax TRT_Resize TRT_RNNv2 TRT_Scale
    TRT_Shuffle TRT_Slice TRT_TopK_Min DistCollective"""
