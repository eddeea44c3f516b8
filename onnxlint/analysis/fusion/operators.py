"""Operators, by the part that they play in fusion."""


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


CONVS = _ops("Conv ConvTranspose")
GEMMS = _ops("Einsum Gemm MatMul")
POOLS = _ops("AveragePool LpPool MaxPool")
CASTS = _ops("Cast CastLike")
QDQ = _ops("DequantizeLinear QuantizeLinear")
SOFTMAXES = _ops("LogSoftmax Softmax")

#: They give their input another shape, or another name, and move nothing.
VIEWS = _ops("Dropout Flatten Identity Reshape Squeeze Unsqueeze")
SHUFFLES = VIEWS | _ops("DepthToSpace SpaceToDepth Transpose")
#: Each element of the output is a copy of an element of an input.
COPIES = SHUFFLES | _ops(
    "Concat ConstantOfShape Expand EyeLike Gather GatherElements GatherND Pad Range Slice Split Tile Trilu"
)
SAMPLERS = _ops("GridSample Resize Upsample")

ARITHMETIC = _ops("Add Div Max Min Mul Pow Sub Sum")
#: Functions of one tensor that TensorRT-RTX computes in the epilogue of a convolution or GEMM.
SIMPLE_FUNCTIONS = _ops(
    "Abs Clip Cos Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Log Neg Reciprocal Relu Sigmoid Sin Sqrt Swish Tanh"
)
#: Those that need a comparison or a long expansion, and so get a generated kernel.
OTHER_FUNCTIONS = _ops(
    "Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cosh Elu Floor Mish Round Selu Shrink Sign Sinh Softplus"
    " Softsign Tan ThresholdedRelu"
)
LOGIC = _ops(
    "And BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Equal Greater GreaterOrEqual IsInf IsNaN Less"
    " LessOrEqual Not Or Where Xor"
)
POINTWISE = (
    ARITHMETIC
    | SIMPLE_FUNCTIONS
    | OTHER_FUNCTIONS
    | LOGIC
    | CASTS
    | QDQ
    | _ops("BatchNormalization Mean Mod PRelu RotaryEmbedding")
)

REDUCTIONS = _ops(
    "GlobalAveragePool GlobalLpPool GlobalMaxPool ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax"
    " ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
)
SELECTIONS = _ops("ArgMax ArgMin TopK")
NORMALIZATIONS = SOFTMAXES | _ops(
    "GroupNormalization LRN LayerNormalization LpNormalization MeanVarianceNormalization RMSNormalization"
)
