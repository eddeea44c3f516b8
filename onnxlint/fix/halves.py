"""Make the two models of a cut, and one model of the two again."""

from __future__ import annotations

from collections.abc import Collection, MutableSequence

from onnxlint.analysis.tails import Cut, is_recomputed
from onnxlint.config.discovery import TAIL_KEY
from onnxlint.fix.apply import prune
from onnxlint.fix.walk import nested_graphs
from onnxlint.model.dtypes import CODES
from onnxlint.model.elements import Value
from onnxlint.model.encode import make_attribute, make_tensor
from onnxlint.model.graph import Graph
from onnxlint.model.protos import pb

_JOINED = "onnxlint.tail"


class Halves:
    """head: the model up to the cut. It has the same inputs, and hands on those that the tail reads."""

    def __init__(self, graph: Graph, cut: Cut) -> None:
        self._graph = graph
        self._cut = cut
        self._taken = {value.name for value in graph.values}
        self._handed = [value.name if value.producer else self._free(f"{value.name}_out") for value in cut.crossing]
        self.head = self._head()

    def tail(self, head: Graph) -> Graph:
        """The rest, with all the outputs of the original. Its inputs are the outputs of `head`, as that now is."""
        original = self._graph.proto
        model = pb.ModelProto(ir_version=max(original.ir_version, 4), opset_import=original.opset_import)
        model.metadata_props.extend(entry for entry in original.metadata_props if entry.key != TAIL_KEY)
        model.metadata_props.add(key=TAIL_KEY, value="Its inputs are the outputs of the model that it was cut from.")
        target = model.graph
        target.name = f"{original.graph.name}_tail"
        target.input.extend(head.proto.graph.output)
        handed = {entry.name: entry for entry in target.input}
        target.output.extend(handed.get(entry.name, entry) for entry in original.graph.output)
        self._copy_constants(target)
        renamed = self._receive(target, head)
        first = len(target.node)
        target.node.extend(node.proto for node in self._cut.tail)
        moved = target.node[first:]
        for node in (*moved, *(inner for body in nested_graphs(moved) for inner in body.node)):
            node.input[:] = [renamed.get(name, name) for name in node.input]
        return Graph(self._graph.file.with_proto(model))

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _head(self) -> Graph:
        model = pb.ModelProto()
        model.CopyFrom(self._graph.proto)
        target, declared = model.graph, {entry.name: entry for entry in self._graph.proto.graph.output}
        del target.output[:]
        for value, name in zip(self._cut.crossing, self._handed, strict=True):
            target.output.append(declared.get(name) or _declaration(name, value))
            if name != value.name:
                target.node.add(op_type="Identity", name=name, input=[value.name], output=[name])
        _drop(target.value_info, self._handed)
        # An initializer that is also an input, as all are before IR 4, goes where it is read.
        stored = {value.name for value in self._graph.main.initializers}
        defaults = [entry for entry in self._graph.proto.graph.input if entry.name in stored]
        _drop(target.input, stored)
        prune(target, self._taken, self._taken)
        kept = {tensor.name for tensor in target.initializer}
        target.input.extend(entry for entry in defaults if entry.name in kept)
        return Graph(self._graph.file.with_proto(model), self._graph.profile)

    def _copy_constants(self, target: pb.GraphProto) -> None:
        makers = {value.producer for value in self._cut.copied if value.producer and is_recomputed(value)}
        target.node.extend(node.proto for node in sorted(makers, key=lambda node: node.index))
        names = {value.name for value in self._cut.copied}
        source = self._graph.proto.graph
        target.initializer.extend(tensor for tensor in source.initializer if tensor.name in names)
        target.sparse_initializer.extend(each for each in source.sparse_initializer if each.values.name in names)
        for value in self._cut.copied:
            if value.producer is not None and value.producer not in makers and value.info.array is not None:
                target.initializer.append(make_tensor(value.name, value.info.array, str(value.dtype)))

    def _receive(self, target: pb.GraphProto, head: Graph) -> dict[str, str]:
        """Give each input the name and the type that the tail's nodes expect. Returns the names that must change."""
        renamed = {}
        for value, given in zip(self._cut.crossing, head.outputs, strict=True):
            if given.dtype != value.dtype:  # a later rewrite converted the head
                name = renamed[value.name] = self._free(value.name) if given.name == value.name else value.name
                cast = target.node.add(op_type="Cast", input=[given.name], output=[name])
                cast.attribute.append(make_attribute("to", CODES[str(value.dtype)]))
            elif given.name != value.name:
                target.node.add(op_type="Identity", input=[given.name], output=[value.name])
        return renamed


def joined(head: Graph, tail: Graph) -> Graph:
    """What the two compute in turn. The tail is a local function, so their names can't clash."""
    model = pb.ModelProto()
    model.CopyFrom(head.proto)
    model.opset_import.add(domain=_JOINED, version=1)
    body = tail.proto.graph
    function = model.functions.add(domain=_JOINED, name="Tail", opset_import=tail.proto.opset_import)
    function.input.extend(entry.name for entry in body.input)
    function.output.extend(entry.name for entry in body.output)
    for tensor in body.initializer:
        constant = function.node.add(op_type="Constant", output=[tensor.name])
        constant.attribute.add(name="value", type=pb.AttributeProto.TENSOR, t=tensor)
    function.node.extend(body.node)
    results = [f"{_JOINED}/{entry.name}" for entry in body.output]
    model.graph.node.add(domain=_JOINED, op_type="Tail", input=function.input, output=results)
    del model.graph.output[:]
    for name, entry in zip(results, body.output, strict=True):
        model.graph.output.add(name=name, type=entry.type)
    return Graph(head.file.with_proto(model), head.profile)


def _declaration(name: str, value: Value) -> pb.ValueInfoProto:
    entry = pb.ValueInfoProto(name=name)
    declared = entry.type.tensor_type
    declared.elem_type = CODES[str(value.dtype)]
    declared.shape.SetInParent()
    for size in value.shape or ():
        declared.shape.dim.add(dim_value=size if isinstance(size, int) else None)
    return entry


def _drop(entries: MutableSequence[pb.ValueInfoProto], names: Collection[str]) -> None:
    for index, entry in reversed(list(enumerate(entries))):
        if entry.name in names:
            del entries[index]
