"""Shapes of the plugins that ship with classic TensorRT, from the `plugin` folder of its open-source releases.

The older plugins leave the batch axis out of their own arithmetic; it is the first axis here.
"""

from __future__ import annotations

from onnxlint.model import dims as d
from onnxlint.model.dims import Dim, Shape
from onnxlint.model.elements import Node
from onnxlint.model.infer.borrowed import like
from onnxlint.model.infer.common import (
    Inputs,
    NotKnownError,
    Shapes,
    Types,
    axis_in,
    first,
    integer,
    integers,
    numbers,
    present,
    replaced,
    shape,
    shape_function,
)


def _open(node: Node, *key: object) -> Dim:
    """A size that depends on the GPU, or on more of the plugin's parameters than are worth following."""
    return d.symbol((id(node), key), "opaque")


def _field(node: Node, name: str, default: int | None = None) -> int:
    """A plugin reads a list of one number as that number."""
    return first(integers(node, name)) if isinstance(node.attrs.get(name), list) else integer(node, name, default)


@shape_function("Clip_TRT CustomGeluPluginDynamic CustomSkipLayerNormPluginDynamic DisentangledAttention_TRT")
@shape_function("GroupNormalizationPlugin InstanceNormalization_TRT LReLU_TRT Normalize_TRT Region_TRT")
@shape_function("fMHCA GroupNorm LayerNorm")
def _unchanged(node: Node, ins: Inputs) -> Shapes:
    return ins[0].shape


_BOX_LIMITS = {
    "BatchedNMS_TRT": "keepTopK",
    "BatchedNMSDynamic_TRT": "keepTopK",
    "EfficientNMS_TRT": "max_output_boxes",
    "EfficientNMS_Explicit_TF_TRT": "max_total_size",
    "EfficientNMS_Implicit_TF_TRT": "max_total_size",
}


@shape_function("BatchedNMS_TRT BatchedNMSDynamic_TRT", ["int32", 0])
@shape_function("EfficientNMS_TRT EfficientNMS_Explicit_TF_TRT EfficientNMS_Implicit_TF_TRT", ["int32", 0, 0, "int32"])
def _detections(node: Node, ins: Inputs) -> Shapes:
    batch = ins[0].dim(0)
    boxes = _open(node) if _field(node, "pad_per_class", 0) else _field(node, _BOX_LIMITS[node.op_type])
    count = (batch,) if node.op_type in ("BatchedNMS_TRT", "EfficientNMS_Implicit_TF_TRT") else (batch, 1)
    return [count, (batch, boxes, 4), (batch, boxes), (batch, boxes)]


@shape_function("EfficientNMS_ONNX_TRT", ["int32"])
def _box_indices(node: Node, ins: Inputs) -> Shape:
    return d.mul(ins[0].dim(0), _field(node, "max_output_boxes_per_class")), 3


@shape_function("NMS_TRT NMSDynamic_TRT", [0, "float32"])
def _ssd_detections(node: Node, ins: Inputs) -> Shapes:
    return [(ins[0].dim(0), 1, _field(node, "keepTopK"), 7), (ins[0].dim(0), 1, 1, 1)]


@shape_function("DetectionLayer_TRT GenerateDetection_TRT ProposalLayer_TRT", ["float32"])
@shape_function("MultilevelProposeROI_TRT")
def _kept_boxes(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), _field(node, "keep_topk"), 6 if "Detection" in node.op_type else 4


@shape_function("Proposal ProposalDynamic", ["float32"])
def _proposals(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), _field(node, "post_nms_top_n"), 4, 1


@shape_function("SpecialSlice_TRT", ["float32"])
def _box_corners(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), ins[0].dim(1), 4


@shape_function("RPROI_TRT", ["float32"])
def _pooled_proposals(node: Node, ins: Inputs) -> Shapes:
    batch, count = ins[0].dim(0), _field(node, "nmsMaxOut")
    return [(batch, 1, count, 4), (batch, count, ins[2].dim(1), _field(node, "poolingH"), _field(node, "poolingW"))]


@shape_function("MultilevelCropAndResize_TRT", [1])
@shape_function("PyramidROIAlign_TRT", ["float32"])
def _pooled_boxes(node: Node, ins: Inputs) -> Shape:
    side = _field(node, "pooled_size", 7 if node.op_type == "PyramidROIAlign_TRT" else None)
    return ins[0].dim(0), ins[0].dim(1), ins[1].dim(1), side, side


@shape_function("CropAndResize CropAndResizeDynamic", ["float32"])
def _crops(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), ins[1].dim(1), ins[0].dim(1), _field(node, "crop_height"), _field(node, "crop_width")


@shape_function("ROIAlign_TRT")
def _roi_align(node: Node, ins: Inputs) -> Shapes:
    return like("RoiAlign", node, ins)


@shape_function("GridAnchor_TRT GridAnchorRect_TRT PriorBox_TRT", ["float32"])
def _anchors(node: Node, ins: Inputs) -> Shapes:
    return [(ins[0].dim(0), 2, _open(node, position), 1) for position in range(len(node.outputs))]


@shape_function("BatchTilePlugin_TRT", ["float32"])
def _tiled(node: Node, ins: Inputs) -> Shape:
    return (ins[0].dim(0), *shape(ins[1], 3)[-3:])


@shape_function("CoordConvAC")
def _with_coordinates(node: Node, ins: Inputs) -> Shape:
    return replaced(shape(ins[0], 2), 1, d.add(ins[0].dim(1), 2))


@shape_function("FlattenConcat_TRT", ["float32"])
def _flattened(node: Node, ins: Inputs) -> Shape:
    total: Dim = 0
    for info in present(ins):
        total = d.add(total, d.volume(shape(info)[1:]))
    return replaced((ins[0].dim(0), 1, 1, 1), axis_in(_field(node, "axis", 1), 4), total)


@shape_function("Reorg_TRT")
def _reorganized(node: Node, ins: Inputs) -> Shapes:
    return like("SpaceToDepth", node, ins, blocksize=_field(node, "stride"))


@shape_function("ResizeNearest_TRT", ["float32"])
def _upsampled(node: Node, ins: Inputs) -> Shapes:
    scale = node.attrs.get("scale")
    if not isinstance(scale, float):
        raise NotKnownError
    return like("Upsample", node, ins[:1], scales=[1.0] * (len(shape(ins[0])) - 2) + [scale] * 2)


@shape_function("ModulatedDeformConv2d")
def _deformable_conv(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), ins[3].dim(0), ins[1].dim(2), ins[1].dim(3)


@shape_function("MultiscaleDeformableAttnPlugin_TRT")
def _deformable_attention(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), ins[3].dim(1), ins[0].dim(2), ins[0].dim(3)


@shape_function("TopkLastDim", [0, "int32"])
def _top_k(node: Node, ins: Inputs) -> Shapes:
    return like("TopK", node, ins[:1], k=_field(node, "k"))


@shape_function("VoxelGeneratorPlugin", [0, 1])
def _voxels(node: Node, ins: Inputs) -> Shapes:
    batch, count = ins[0].dim(0), _field(node, "max_voxels")
    points, features = _field(node, "max_num_points_per_voxel"), _field(node, "voxel_feature_num")
    return [(batch, count, points, features), (batch, count, 4), (batch,)]


@shape_function("PillarScatterPlugin")
def _pillars(node: Node, ins: Inputs) -> Shape:
    height, width = numbers(integers(node, "dense_shape"))
    return ins[0].dim(0), ins[0].dim(2), height, width


@shape_function("DecodeBbox3DPlugin", [0, "int32"])
def _boxes_3d(node: Node, ins: Inputs) -> Shapes:
    return [(ins[0].dim(0), _open(node), 9), (ins[0].dim(0),)]


@shape_function("fMHA_V2")
def _packed_attention(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), ins[0].dim(1), ins[0].dim(2), ins[0].dim(4)


@shape_function("SeqLen2Spatial")
def _as_image(node: Node, ins: Inputs) -> Shapes:
    return ins[3].shape


@shape_function("SplitGeLU")
def _gated(node: Node, ins: Inputs) -> Shape:
    return replaced(shape(ins[0], 3), 2, d.floordiv(ins[0].dim(2), 2))


@shape_function("CustomFCPluginDynamic")
def _bert_linear(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), ins[0].dim(1), _field(node, "out_dims"), 1, 1


@shape_function("CustomQKVToContextPluginDynamic")
def _bert_attention(node: Node, ins: Inputs) -> Shape:
    """Sequences of varying length are packed along one axis, which leaves a tensor of rank 4."""
    dims = shape(ins[0], 3)
    axis = 1 if len(dims) == 4 else 2
    return replaced(dims, axis, d.floordiv(dims[axis], 3))


def _bert_embedding_types(node: Node, ins: Inputs) -> Types:
    return ["float16" if _field(node, "output_fp16", 0) else "float32", "int32" if ins[0].rank == 2 else None]


@shape_function("CustomEmbLayerNormPluginDynamic", _bert_embedding_types)
def _bert_embedding(node: Node, ins: Inputs) -> Shapes:
    bias = node.attrs.get("bert_embeddings_layernorm_beta")
    hidden = len(bias) if isinstance(bias, list) else getattr(bias, "size", None) or _open(node, "hidden")
    embedded = (*shape(ins[0]), hidden, 1, 1)
    return [embedded, (ins[0].dim(1), _open(node, "mask")) if ins[0].rank == 2 else None]
