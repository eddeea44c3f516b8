"""The blocks of a plain ResNet and ViT, as PyTorch exports them, get no warning from any rule."""

import pytest

RESNET = """g (T[n,3,64,64] x) => (y) <int64[2] spatial = {-1, -2}, int64[2] rows = {-1, 8}> {
    stem = Conv<strides=[2,2], pads=[3,3,3,3]>(x, first)  a = Relu(stem)
    p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(a)
    c = Conv<pads=[1,1,1,1]>(p, kernel)  b = Relu(c)  d = Conv<pads=[1,1,1,1]>(b, kernel)  s = Add(d, p)  r = Relu(s)
    m = ReduceMean(r, spatial)  f = Reshape(m, rows)  y = Gemm<transB=1>(f, square, vector) }"""
VIT = """g (T[n,3,28,28] x) => (y) <int64[3] flat = {0, 8, -1}, int64[4] heads = {0, 0, 2, 4},
        int64[3] joined = {0, 0, 8}, int64 zero = {0}> {
    patches = Conv<strides=[7,7]>(x, first)  f = Reshape(patches, flat)  t = Transpose<perm=[0,2,1]>(f)
    l = LayerNormalization(t, vector, vector)  p = MatMul(l, square)  h = Reshape(p, heads)
    q = Transpose<perm=[0,2,1,3]>(h)  k = Transpose<perm=[0,2,3,1]>(h)  s = MatMul(q, k)  w = Softmax(s)
    o = MatMul(w, q)  u = Transpose<perm=[0,2,1,3]>(o)  j = Reshape(u, joined)  r = Add(t, j)
    m = MatMul(r, square)  e = Gelu(m)  b = Add(r, e)  c = Gather<axis=1>(b, zero)  y = Gemm(c, square, vector) }"""


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("text", [RESNET, VIT], ids=["resnet", "vit"])
def test_no_warning_and_a_clean_verdict(case, text, dtype):
    shapes = {"first": [8, 3, 7, 7], "kernel": [8, 8, 3, 3], "square": [8, 8], "vector": [8]}
    weights = {name: (dtype, shape) for name, shape in shapes.items() if name in text}
    plain = case(text.replace("T[", f"{dtype.removesuffix('32')}["), **weights)
    result = plain.lint("sm_89,sm_86,sm_120,orin,thor")
    assert [(finding.rule, finding.message) for finding in result.findings if not finding.hidden] == []
    assert set(result.verdicts.values()) == {"clean"}
