"""Element types, by name: "float32", "bfloat16", "int64" and so on."""

# Index = TensorProto.DataType.
_TYPES = (
    ("undefined", 0),
    ("float32", 32),
    ("uint8", 8),
    ("int8", 8),
    ("uint16", 16),
    ("int16", 16),
    ("int32", 32),
    ("int64", 64),
    ("string", 64),
    ("bool", 8),
    ("float16", 16),
    ("float64", 64),
    ("uint32", 32),
    ("uint64", 64),
    ("complex64", 64),
    ("complex128", 128),
    ("bfloat16", 16),
    ("float8e4m3fn", 8),
    ("float8e4m3fnuz", 8),
    ("float8e5m2", 8),
    ("float8e5m2fnuz", 8),
    ("uint4", 4),
    ("int4", 4),
    ("float4e2m1", 4),
    ("float8e8m0", 8),
    ("uint2", 2),
    ("int2", 2),
    ("float6e2m3", 6),
    ("float6e3m2", 6),
)

BITS = dict(_TYPES[1:])
CODES = {name: code for code, (name, _) in enumerate(_TYPES) if code}
FLOATS = frozenset({"float16", "bfloat16", "float32", "float64"})
INTEGERS = frozenset(name for name in BITS if name.startswith(("int", "uint")))
#: The types that numpy has under the same name.
NUMPY = frozenset({"bool", "float16", "float32", "float64"} | {name for name in INTEGERS if BITS[name] >= 8})
HALF_TYPES = ("float16", "bfloat16")
#: TensorRT computes both in FP32.
WIDE_TYPES = ("float32", "float64")
FLOAT16_MAX = 65504.0
#: The attributes that hold an element type.
TYPE_ATTRIBUTES = frozenset({"dtype", "output_datatype", "output_dtype", "precision", "stash_type", "to"})


def dtype_name(code: int) -> str | None:
    """The name of a `TensorProto.DataType`; None for UNDEFINED."""
    if code == 0:
        return None
    return _TYPES[code][0] if 0 < code < len(_TYPES) else f"type{code}"
