"""What the real RTX parser would leave to other providers: `python -m tools.scoreboard.parser_pieces MODEL FOLDER`.

ONNX Runtime's basic optimizations run first. Then, as in its provider, each piece that the parser returns is judged
again as a model of its own, until it passes. The answer is printed as JSON, since the parser may crash this process.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
import onnxruntime
import tensorrt_rtx as trt


def optimized(path: Path, folder: Path) -> onnx.ModelProto:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "basic.onnx")
    options.log_severity_level = 4
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return onnx.load(options.optimized_model_filepath)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    yield from (name for attribute in node.attribute for inner in attribute.g.node for name in _reads(inner))


class Judge:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, graph = model, model.graph
        # The provider needs the types at the cuts, and advises shape inference where the model lacks them.
        inferred = onnx.shape_inference.infer_shapes(model).graph
        self._types = {value.name: value for value in (*inferred.value_info, *inferred.output, *graph.input)}
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        self._made = {name for node in graph.node for name in node.output} | {value.name for value in graph.input}
        self._logger = trt.Logger(trt.Logger.INTERNAL_ERROR)
        self._builder = trt.Builder(self._logger)
        #: The nodes of pieces that have an input of unknown rank, at which the provider would stop.
        self.unjudged: list[str] = []

    def pieces(self, nodes: Sequence[onnx.NodeProto]) -> Iterator[list[str]]:
        model = self._piece(nodes)
        if model is None:
            self.unjudged += [node.name for node in nodes]
            return
        network = self._builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, self._logger)
        if parser.supports_model_v2(model.SerializeToString()):
            yield [node.name for node in nodes]
            return
        found = [[nodes[index] for index in parser.get_subgraph_nodes(n)] for n in range(parser.num_subgraphs)]
        del parser, network, model
        for piece in found:
            if 0 < len(piece) < len(nodes):
                yield from self.pieces(piece)

    def _piece(self, nodes: Sequence[onnx.NodeProto]) -> onnx.ModelProto | None:
        made = dict.fromkeys(name for node in nodes for name in node.output if name)
        read = dict.fromkeys(name for node in nodes for name in _reads(node))
        inputs = [name for name in read if name in self._made and name not in made and name not in self._weights]
        if not all(name in self._types and _has_rank(self._types[name]) for name in inputs):
            return None
        graph = onnx.helper.make_graph(
            nodes,
            "piece",
            [self._types[name] for name in inputs],
            [self._types.get(name, onnx.ValueInfoProto(name=name)) for name in made if name not in read],
            [self._weights[name] for name in read if name in self._weights],
        )
        return onnx.helper.make_model(graph, opset_imports=self._model.opset_import, ir_version=self._model.ir_version)


def _has_rank(value: onnx.ValueInfoProto) -> bool:
    return not value.type.HasField("tensor_type") or value.type.tensor_type.HasField("shape")


if __name__ == "__main__":
    basic = optimized(Path(sys.argv[1]), Path(sys.argv[2]))
    judge = Judge(basic)
    engines = list(judge.pieces(basic.graph.node))
    print(
        json.dumps(
            {"nodes": {n.name: n.op_type for n in basic.graph.node}, "engines": engines, "unjudged": judge.unjudged}
        )
    )
