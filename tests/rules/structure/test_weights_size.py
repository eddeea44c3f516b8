import pytest
from onnx import TensorProto, helper

from tests.rules.inline import branch, inline


def stored(proto, **data):
    tensor = proto.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.MergeFrom(TensorProto(**data))
    return proto


@pytest.mark.parametrize(
    ("dtype", "length", "data", "refused"),
    [
        ("f16", 4, {"raw_data": bytes(8)}, False),
        ("f16", 4, {"raw_data": bytes(6)}, True),
        ("f16", 4, {"raw_data": bytes(16)}, True),
        ("f16", 4, {}, True),
        ("f16", 4, {"int32_data": [0] * 4}, False),
        ("f16", 4, {"int32_data": [0] * 3}, True),
        ("f32", 4, {"float_data": [0] * 5}, True),
        ("f64", 4, {"double_data": [0] * 4}, False),
        ("f16", 4096, {"raw_data": bytes(8192)}, False),
        ("f16", 4096, {"raw_data": bytes(8190)}, True),
        ("f16", 4096, {"int32_data": [0] * 4096}, False),
        ("f16", 4096, {"int32_data": [0] * 4096, "raw_data": b""}, False),
        ("f16", 4096, {}, True),
    ],
)
def test_an_initializer(case, dtype, length, data, refused):
    proto = inline(f"c = Cast<to=10>(${dtype}[{length}]); y = Add(%f16[{length}], c)")
    case(stored(proto, **data)).agrees("weights-size", refused)


def test_the_message_gives_both_sizes(case):
    finding = case(stored(inline("y = Add(%f16[4], $w:f16[4])"), raw_data=bytes(16))).assert_refused("weights-size")
    assert "'w' is float16 [4], which takes 8 bytes, and the model has 16." in finding.message


def test_an_initializer_that_nothing_reads(case):
    proto = inline("y = Relu(%f16[4])")
    proto.graph.initializer.add(name="w", dims=[4], data_type=TensorProto.FLOAT, raw_data=bytes(4))
    case(proto).assert_refused("weights-size")


@pytest.mark.parametrize(("condition", "refused"), [("%b", True), ("$b{1}", False)])
def test_a_constant_in_a_branch(case, condition, refused):
    proto = inline(branch(condition, "a = Relu(%x:f32[2])", "w = Constant<value=float[2]{1,2}>(); c = Add(x, w)"))
    helper.get_node_attr_value(proto.graph.node[0], "else_branch").node[0].attribute[0].t.float_data.pop()
    case(proto).agrees("weights-size", refused)


def test_a_sparse_tensor_has_no_dense_data(case):
    proto = inline("y = Add(%f32[4], w)")
    values, indices = helper.make_tensor("w", TensorProto.FLOAT, [1], [1]), helper.make_tensor("i", 7, [1], [2])
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4]))
    assert case(proto).findings("weights-size") == []
