"""Run a model on samples, and record the range of each float tensor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from onnxlint.analysis.precision.divisors import DIVIDING, divisors
from onnxlint.analysis.precision.operators import floats
from onnxlint.analysis.precision.ranges import Range, Ranges
from onnxlint.model.dtypes import CODES
from onnxlint.model.elements import Node, Scope, Value
from onnxlint.model.encode import make_attribute, make_tensor
from onnxlint.model.graph import Graph
from onnxlint.model.protos import pb
from onnxlint.model.tensors import Array
from onnxlint.native.inputs import Sample
from onnxlint.native.progress import Progress
from onnxlint.native.runnable import Runnable
from onnxlint.native.runtime import Runtime, UncheckedError

#: A tensor, and which of its extremes: "high", "low" or "smallest".
Reading = tuple[Value, str]


def measure(runtime: Runtime, graph: Graph, samples: Sequence[Sample], progress: Progress) -> Ranges:
    """If the model can't be run, the result says why."""
    progress.start(f"running {graph.path.name}")
    try:
        probed = _Probed(graph)
        largest = np.full(len(probed.readings), -np.inf, np.float32)
        with probed.session(runtime, pooled=True) as session:
            for number, sample in enumerate(samples, 1):
                tick = partial(progress.update, f"sample {number} of {len(samples)}")
                outputs = session.run(probed.feeds([sample[value.name] for value in graph.inputs]), tick)
                largest = np.fmax(largest, outputs[-1][1:])
    except UncheckedError as error:
        return Ranges(failure=str(error))
    finally:
        progress.clear()
    found = dict(zip(probed.readings, largest.tolist(), strict=True))
    ranges = {
        value: Range(-found[value, "low"], high, -found[value, "smallest"] if (value, "smallest") in found else None)
        for (value, kind), high in found.items()
        if kind == "high" and -found[value, "low"] <= high
    }
    return Ranges(ranges, len(samples))


class _Probed(Runnable):
    """Each tensor is reduced as soon as it is made, so none outlives its readers.

    Each scope gathers its readings, and those of its bodies, in one vector, which is its last output. Minima are
    negated, so that the maximum joins iterations and samples, and -inf stands for "not computed". A vector starts
    with a -inf that belongs to no reading, so that none is empty.
    """

    def __init__(self, graph: Graph) -> None:
        self._opset = graph.opset
        self._divisors = {value for node in graph.nodes_of(*DIVIDING) for value in divisors(node)}
        self._readings: dict[Scope, list[Reading]] = {}
        self._parts: dict[Scope, list[str]] = {}
        self._count = 0
        super().__init__(graph, round_half=False)
        self._hand_out(self.model.graph, self._parts[graph.main])
        self.readings = self._readings[graph.main]

    def _fill(self, target: pb.GraphProto, scope: Scope) -> None:
        self._readings[scope], self._parts[scope] = [], []
        self._probe(target, scope, scope.inputs)
        super()._fill(target, scope)

    def _add(self, target: pb.GraphProto, node: Node) -> None:
        super()._add(target, node)
        if node.op in ("If", "Loop", "Scan"):
            self._gather(target, target.node[-1], node)
        self._probe(target, node.scope, node.results)

    def _probe(self, target: pb.GraphProto, scope: Scope, values: Sequence[Value]) -> None:
        for value in floats(values):
            name = self._name(value)
            if value.dtype == "float64":
                name = self._node(target, "Cast", name, to=CODES["float32"])
            extremes = {"high": self._node(target, "ReduceMax", name, keepdims=0)}
            extremes["low"] = self._negated_minimum(target, name)
            if value in self._divisors:
                extremes["smallest"] = self._negated_minimum(target, self._node(target, "Abs", name))
            self._readings[scope] += [(value, kind) for kind in extremes]
            one = self._constant(np.array([1]), "int64")
            self._parts[scope] += [self._node(target, "Reshape", extreme, one) for extreme in extremes.values()]

    def _negated_minimum(self, target: pb.GraphProto, name: str) -> str:
        return self._node(target, "Neg", self._node(target, "ReduceMin", name, keepdims=0))

    def _gather(self, target: pb.GraphProto, copy: pb.NodeProto, node: Node) -> None:
        """Bring the readings of a node's bodies out: as an output of an If, and as a scan output of a loop."""
        readings = [reading for body in node.bodies.values() for reading in self._readings[body]]
        for attribute in copy.attribute:
            if attribute.name in node.bodies:
                parts = [
                    part
                    for name, body in node.bodies.items()
                    for part in (self._parts[body] if name == attribute.name else [self._blank(self._readings[body])])
                ]
                copy.output.extend([""] * (len(attribute.g.output) - (node.op == "Loop") - len(copy.output)))
                self._hand_out(attribute.g, parts)
            elif attribute.name in ("scan_output_axes", "scan_output_directions"):
                attribute.ints.append(0)
        copy.output.append(self._fresh())
        shape = self._constant(np.array([-1, len(readings) + 1]), "int64")
        rows = [
            self._node(target, "Reshape", name, shape) for name in (copy.output[-1], self._blank([*readings, None]))
        ]
        table = self._node(target, "Concat", *rows, axis=0)  # a loop may run no iteration
        if self._opset < 18:
            largest = self._node(target, "ReduceMax", table, axes=[0], keepdims=0)
        else:
            largest = self._node(target, "ReduceMax", table, self._constant(np.array([0]), "int64"), keepdims=0)
        wanted = self._constant(np.arange(len(readings)) + 1, "int64")
        self._parts[node.scope].append(self._node(target, "Gather", largest, wanted))
        self._readings[node.scope] += readings

    def _hand_out(self, target: pb.GraphProto, parts: Sequence[str]) -> None:
        vector = target.output.add(name=self._node(target, "Concat", self._blank([None]), *parts, axis=0))
        vector.type.tensor_type.elem_type = CODES["float32"]
        vector.type.tensor_type.shape.dim.add()

    def _blank(self, readings: Sequence[object]) -> str:
        return self._constant(np.full(len(readings), -np.inf), "float32")

    def _constant(self, array: Array, dtype: str) -> str:
        self.model.graph.initializer.append(make_tensor(self._fresh(), array, dtype))
        return self.model.graph.initializer[-1].name

    def _node(self, target: pb.GraphProto, op: str, *inputs: str, **attrs: int | list[int]) -> str:
        node = target.node.add(op_type=op, input=inputs, output=[self._fresh()])
        node.attribute.extend(make_attribute(name, value) for name, value in attrs.items())
        return node.output[0]

    def _fresh(self) -> str:
        self._count += 1
        return f"probe{self._count}"
