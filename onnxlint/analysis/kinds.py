"""Classes of operators, for rules and for the prediction of fusion."""


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


CONVS = _ops("Conv ConvTranspose")
GEMMS = _ops("Einsum Gemm MatMul")
POOLS = _ops("AveragePool LpPool MaxPool")
CASTS = _ops("Cast CastLike")
QDQ = _ops("DequantizeLinear QuantizeLinear")
SOFTMAXES = _ops("LogSoftmax Softmax")
RECURRENT = _ops("GRU LSTM RNN")
LOOPS = _ops("Loop Scan")
CONTROL_FLOW = LOOPS | {"If"}
GATHERS = _ops("Gather GatherElements GatherND")

RENAMES = _ops("Dropout Identity")
RESHAPES = _ops("Flatten Reshape Squeeze Unsqueeze")
#: They give their input another shape, or another name, and move nothing.
VIEWS = RENAMES | RESHAPES
SHUFFLES = VIEWS | {"Transpose"}
#: The output has the elements of the input, each once.
PERMUTATIONS = SHUFFLES | _ops("DepthToSpace SpaceToDepth")
#: Each element of the output is an element of the first input.
PICKS = PERMUTATIONS | GATHERS | _ops("Expand Slice Split Tile")
#: Each element of the output is an element of one of the data inputs.
MOVES = PICKS | {"Concat"}
#: They move elements or fill them in, and compute nothing.
COPIES = MOVES | _ops("ConstantOfShape EyeLike Pad Range Trilu")
SAMPLERS = _ops("GridSample Resize Upsample")

BASIC_ARITHMETIC = _ops("Add Div Mul Neg Sub")
ARITHMETIC = _ops("Add Div Max Min Mul Pow Sub Sum")
ROUNDINGS = _ops("Ceil Floor Round")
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
BROADCASTING = ARITHMETIC | (LOGIC - _ops("BitwiseNot IsInf IsNaN Not")) | _ops("BitShift Mean Mod PRelu")
POINTWISE = (
    ARITHMETIC
    | SIMPLE_FUNCTIONS
    | OTHER_FUNCTIONS
    | LOGIC
    | CASTS
    | QDQ
    | _ops("BatchNormalization Mean Mod PRelu RotaryEmbedding")
)

#: The common pointwise operators for which moderate inputs give moderate outputs.
MODERATE = (
    RENAMES
    | CASTS
    | BASIC_ARITHMETIC
    | _ops("Abs Clip Erf Gelu HardSigmoid HardSwish IsNaN LeakyRelu Max Min Relu Sigmoid Tanh Where")
)

GLOBAL_POOLS = _ops("GlobalAveragePool GlobalLpPool GlobalMaxPool")
REDUCES = frozenset(f"Reduce{name}" for name in _ops("L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"))
REDUCTIONS = GLOBAL_POOLS | REDUCES
SELECTIONS = _ops("ArgMax ArgMin TopK")
NORMALIZATIONS = SOFTMAXES | _ops(
    "GroupNormalization LRN LayerNormalization LpNormalization MeanVarianceNormalization RMSNormalization"
)
