"""What to write in place of an operator that TensorRT lacks."""

_EXPORT_QDQ = (
    "TensorRT takes only QuantizeLinear/DequantizeLinear pairs with symmetric int8, and not ONNX Runtime's dynamic "
    "and QOperator forms. If you have the float model, quantize that, for example with NVIDIA Model Optimizer."
)

_ADVICE = {
    "AffineGrid": "Build the grid yourself: multiply a constant grid of (x, y, 1) points by theta.transpose(1, 2).",
    "Attention": "Export with opset_version=22 or lower, which writes attention as MatMul, Softmax and MatMul.",
    "Bernoulli": "Write (torch.rand_like(p) < p).to(p.dtype), or call model.eval() if it comes from dropout.",
    "BitCast": "Remove tensor.view(dtype), and reinterpret the bytes outside the model.",
    "BitShift": "Multiply by 2**n, or use torch.div(x, 2**n, rounding_mode='floor').",
    "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor": (
        "For masks, cast to bool first and use torch.logical_and, _or, _xor or _not. For integers, use "
        "arithmetic: x & 255 is x % 256."
    ),
    "BlackmanWindow HammingWindow HannWindow MelWeightMatrix": (
        "Compute it once in __init__ and keep it with register_buffer, so that it is exported as a constant."
    ),
    "CastLike": (
        "Fold it into a Cast with `polygraphy surgeon sanitize --fold-constants`, or write x.to(torch.float32)."
    ),
    "CausalConvWithState": "Concatenate the state to the input and use a depthwise F.conv1d.",
    "CenterCropPad": "Slice the tensor, and use F.pad where it must grow.",
    "Col2Im": (
        "Replace F.fold with F.conv_transpose2d and an identity kernel, or with F.pixel_shuffle if blocks don't "
        "overlap."
    ),
    "Compress": "Keep the shape fixed: zero the unwanted elements with torch.where, and filter outside the model.",
    "ConvInteger DequantizePacked DynamicQuantizeLinear MatMulInteger QLinearConv QLinearMatMul": _EXPORT_QDQ,
    "CumProd": "For positive values, write torch.cumsum(x.log(), dim).exp().",
    "DeformConv": "Sample the input with F.grid_sample at the offset positions, then apply an ordinary convolution.",
    "Det": "Write out the determinant of a 2x2 or 3x3 matrix, or compute it outside the model.",
    "DFT STFT": (
        "Multiply by a precomputed cosine and sine basis (F.conv1d for an STFT), or transform outside the model."
    ),
    "Expm1": "Write torch.exp(x) - 1.",
    "Gelu": "Export with opset_version=19 or lower, which writes GELU with Erf.",
    "GeGLU SwiGLU": "Export with a lower opset_version, which writes the activation and the product as two nodes.",
    "Hardmax": "Compare torch.argmax(x, dim, keepdim=True) with torch.arange, and cast the result.",
    "ImageDecoder": "Decode images before the model, and give it the pixels.",
    "Log1p": "Write torch.log(1 + x).",
    "MaxRoiPool": "Use torchvision.ops.roi_align in place of roi_pool.",
    "MaxUnpool": "Scatter the values into a flattened tensor of zeros, or upsample with F.interpolate.",
    "Mish": "Write x * torch.tanh(F.softplus(x)).",
    "Multinomial": "Sample outside the model, or take the argmax of the logits plus Gumbel noise.",
    "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss": (
        "Export without the labels, so that the model returns logits and no loss."
    ),
    "Optional OptionalGetElement OptionalHasElement": (
        "Make the argument a plain tensor, or export one model for each case."
    ),
    "RegexFullMatch StringConcat StringNormalizer StringSplit TfIdfVectorizer": (
        "Process text before the model, and give it numbers."
    ),
    "RMSNormalization": (
        "Export with opset_version=22 or lower, or write x * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) "
        "+ eps).to(x.dtype) * weight, which keeps the statistics in FP32."
    ),
    "RoiAlign": "Sample the regions with F.grid_sample, then average-pool them.",
    "RotaryEmbedding": "Export with opset_version=22 or lower, and write x * cos + rotate_half(x) * sin.",
    "Swish": "Write x * torch.sigmoid(x).",
    "TensorScatter": "Update the cache with torch.cat or index_copy.",
    "Unique": "Keep the shape fixed: sort, compare neighbours to get a mask, and remove duplicates outside the model.",
}

_BY_DOMAIN = {
    "ai.onnx.ml": (
        "Classical ML operators have no GPU layers. Run this step outside the engine, or convert it to tensor "
        "operators."
    ),
    "ai.onnx.preview.training": "Export the forward pass alone, after model.eval().",
    "com.microsoft": (
        "ONNX Runtime's optimizer or quantizer wrote this. Give TensorRT the export from before that step; "
        "it does its own fusion."
    ),
    "org.pytorch.aten": (
        "The exporter left a PyTorch operator in place. Export without the ATen fallback, or rewrite that line."
    ),
}


def replacement(op_type: str, domain: str) -> str | None:
    """None if there is nothing more to say than the rule's general help."""
    if domain.startswith("com.m") and op_type.startswith(
        ("QLinear", "QGemm", "QAttention", "DynamicQuantize", "MatMulInteger")
    ):
        return _EXPORT_QDQ
    if op_type == "MatMulNBits":
        return "Quantize the float model to INT4 in the Q/DQ format: DequantizeLinear with block_size, then MatMul."
    if domain:
        return _BY_DOMAIN.get("com.microsoft" if domain.startswith(("com.microsoft", "com.ms.")) else domain)
    return next((advice for ops, advice in _ADVICE.items() if op_type in ops.split()), None)
