"""Small models, in the syntax of `inline`, that put the usual conditions on their input sizes."""

_HALVE = "MaxPool<kernel_shape=[2,2], strides=[2,2]>"
_STRIDE = "Conv<strides=[2,2], pads=[1,1,1,1]>"
_DOUBLE = ",, $f32[4]{1,1,2,2}"

UNET = f"""a = {_HALVE}(%x:f32[batch,4,height,width]); b = {_HALVE}(a); u = Resize(b{_DOUBLE});
    c = Concat<axis=1>(u, a); v = Resize(c{_DOUBLE}); y = Concat<axis=1>(v, x)"""
DETECTOR = f"""a = {_STRIDE}(%x:f32[batch,4,height,width], $w:f32[4,4,3,3]); b = {_STRIDE}(a, w); c = {_STRIDE}(b, w);
    u = Resize(c{_DOUBLE}); d = Concat<axis=1>(u, b); v = Resize(d{_DOUBLE}); y = Concat<axis=1>(v, a)"""
POSITIONS = """n = Shape<start=1, end=2>(%x:f32[batch,seq,4]); p = Slice($f32[1,50,4], $i64[1]{0}, n, $i64[1]{1});
    y = Add(x, p)"""
DECODER = """k = Concat<axis=1>(%x:f32[batch,seq], %cache:f32[batch,past]); y = Add(k, %mask:f32[batch,total])"""
