"""Names and the order of nodes in the file mean nothing, so they change no finding."""

import random
from collections import Counter

import pytest

import onnxlint
from tests.properties.respelling import graphs_in
from tests.rules.reported.hazards import HAZARDS
from tools.fuzz.damaged_graphs import TARGETS
from tools.fuzz.recipes import random_model


def nodes_in(model):
    return [node for graph in graphs_in(model.graph) for node in graph.node]


def rename(model, rng):
    """Give the nodes names that look like other things, and return what each was called."""
    nodes, was = nodes_in(model), {}
    for number, node in zip(rng.sample(range(len(nodes)), len(nodes)), nodes, strict=True):
        name = rng.choice(("/attn/Softmax_{}", "node_Conv_{}", "層 {}", "{} + PWN(a)")).format(number)
        was[name], node.name = node.name, name
    return was


def reorder(model, rng):
    for graph in graphs_in(model.graph):
        for field in (graph.node, graph.initializer):
            field.sort(key=lambda _: rng.random())


def findings(model, targets, was, **options):
    """A finding about several nodes alike is placed at the first in the file, so its nodes count as a set."""
    (report,) = onnxlint.lint(model, targets, precision="fp16,int8", **options).models
    assert (report.error, report.problems) == (None, [])
    return Counter(
        (f.rule, f.severity, f.stage, f.targets, frozenset(was.get(name, name) for name in (f.node, *f.related)))
        for f in report.findings
    )


def assert_invariant(model, targets, seed, **options):
    rng = random.Random(seed)
    for number, node in enumerate(nodes_in(model)):
        node.name = f"n{number}"
    expected = findings(model, targets, {}, **options)
    was = rename(model, rng)
    assert findings(model, targets, was, **options) == expected
    reorder(model, rng)
    assert findings(model, targets, was, **options) == expected
    return expected


@pytest.mark.parametrize("seed", range(25))
def test_on_random_models(seed):
    sample = random_model(random.Random(seed))
    assert assert_invariant(sample.model, TARGETS, seed, shapes=sample.shapes if seed % 2 else None)


@pytest.mark.parametrize("hazard", HAZARDS, ids=lambda hazard: hazard.rule)
def test_on_reported_hazards(hazard):
    assert hazard.rule in {rule for rule, *_ in assert_invariant(hazard.model(), hazard.target, hazard.rule)}


def test_reordering_moves_nodes_and_keeps_them_all():
    model, shuffled = (random_model(random.Random(1)).model for _ in range(2))
    reorder(shuffled, random.Random(1))
    before, after = ([node.output[0] for node in nodes_in(each)] for each in (model, shuffled))
    assert before != after
    assert sorted(before) == sorted(after)
