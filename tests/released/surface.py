"""List what a program can depend on, one fact to a line. `python -m tests.released.surface` prints the list to pin."""

import inspect
import json
import tempfile
from contextlib import chdir
from pathlib import Path

import onnx
from click.testing import CliRunner

import onnxlint
from onnxlint import api, report, testing
from onnxlint.cli import main

MODEL = """g (float[n,1,4,4] x, float[4,4] w) => (float[n,1,4,4] y) <float[1] one = {1}> {
    [product] p = MatMul(x, w)
    [log] q = Log1p(p)
    [sum] y = Add(q, one)
}"""
FLAGS = "-t t4@rtx --show-fusion --confirm --fix --unsafe-fixes --shapes x:1x1x4x4"


def _signature(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        by_position = parameter.kind is not parameter.KEYWORD_ONLY
        yield f"{name}({parameter.name})"
        yield from [f"{name}({parameter.name}) is argument {position}"] * by_position
        yield from [f"{name}({parameter.name}) may be left out"] * (parameter.default is not parameter.empty)


def _members(name, item):
    """Of a class or an instance, less those that a tuple or an exception has anyway."""
    kind = item if isinstance(item, type) else type(item)
    for member in {*dir(item), *getattr(kind, "__dataclass_fields__", ())} - {*dir(tuple), *dir(Exception)}:
        if not member.startswith("_"):
            yield f"{name}.{member}"
            if inspect.isfunction(method := getattr(kind, member, None)) or inspect.ismethod(method):
                yield from _signature(f"{name}.{member}", method)


def _names(module, names):
    for short in names:
        name, item = f"{module.__name__}.{short}", getattr(module, short)
        yield name
        if inspect.ismodule(item):
            yield from (line.replace(item.__name__, name) for line in _names(item, getattr(item, "__all__", ())))
        elif inspect.isclass(item) and item.__module__.startswith("onnxlint"):
            yield from _members(name, item)
            yield from () if issubclass(item, Exception) else _signature(name, item)
        elif inspect.isfunction(inspect.unwrap(item)):
            yield from _signature(name, item)


def _instances():
    """Members that are set in `__init__`."""
    seen = []

    class Spy(api.Rule):
        id, claims, ops = "spy", (api.note("speed", "documented"),), ("Add",)

        def check(self, node, ctx):
            stored, target = node.input(1), ctx.targets[0]
            seen.extend([ctx, ctx.graph, ctx.graph.at("max"), node, node.scope, stored, stored.tensor, stored.info])
            seen.extend([api.Edit(node), ctx.fusion(target), ctx.fusion(target).groups[0], ctx.memory(target)])
            return ()

    testing.check(Spy, MODEL, "t4@rtx")
    (model,) = onnxlint.lint("m.onnx", "t4@rtx", confirm=True, fix=True, unsafe_fixes=True).models
    for item in (*seen, model.repair, model.repair.applied[0], *model.builds.values()):
        yield from _members(f"a {type(item).__name__}", item)


def _keys(name, item):
    if isinstance(item, list):
        for each in item:
            yield from _keys(f"{name}[]", each)
    elif isinstance(item, dict):
        for key, each in item.items():
            yield f"{name}.{key}"
            yield from _keys(f"{name}.{key}", each) if key != "result" else ()


def _command():
    def data(arguments):
        return json.loads(CliRunner().invoke(main, arguments.split()).stdout)

    yield from (f"flag {name}" for parameter in main.params for name in parameter.opts if name.startswith("-"))
    yield from (f"format {name}" for name in report.FORMATS)
    yield from _keys("json", data(f"m.onnx {FLAGS} --format json"))
    rules = data("--list-rules --format json")
    yield from _keys("rule list", rules)
    yield from (f"rule {rule['id']} is of the family {rule['family']}" for rule in rules["rules"])
    driver = data("m.onnx --format sarif --no-sarif-fixes")["runs"][0]["tool"]["driver"]
    yield from (
        f"rule {rule['id']} has the tag {tag}" for rule in driver["rules"] for tag in rule["properties"]["tags"][1:]
    )


def surface():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        onnx.save(testing.model(MODEL), Path("m.onnx"))
        modules = [line for module in (onnxlint, api, testing) for line in _names(module, module.__all__)]
        return {*modules, *_names(report, ("render", "View")), *_instances(), *_command()}


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
