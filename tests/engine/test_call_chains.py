import random

from mlir_analysis.engine.call_graph import CallGraph
from tests.support import document

TENSOR = "tensor<4xf32>"


def test_a_long_chain_of_calls_analyses_each_function_once():
    count = 300
    calls = (f"%r = call @f{i + 1}(%t) : ({TENSOR}) -> {TENSOR}" for i in range(count - 1))
    bodies = [*calls, f"%r = tensor.cast %t : {TENSOR} to {TENSOR}"]
    opened = document(
        "".join(
            f"func.func @f{i}(%t: {TENSOR}) -> {TENSOR} {{\n{body}\nreturn %r : {TENSOR}\n}}\n"
            for i, body in enumerate(bodies)
        )
    )
    depths, record = [], opened.record_use
    opened.record_use = lambda unit, name: (depths.append(opened.call_depth), record(unit, name))
    assert opened.findings() == []
    assert opened.runs["bufferize analysis"] == count
    assert max(depths) < 12
    assert len(depths) < 20 * count


def test_functions_are_recursive_if_each_reaches_the_other():
    rng = random.Random(0)
    for _ in range(100):
        edges = {n: rng.sample(range(8), rng.randrange(3)) for n in range(8)}
        reach = {n: {n, *edges[n]} for n in edges}
        for _ in range(3):
            reach = {n: set().union(*(reach[m] for m in reach[n])) for n in edges}
        graph = CallGraph(edges.__getitem__)
        for a in rng.sample(range(8), 8):
            for b in edges:
                assert graph.are_recursive(a, b) == (b in reach[a] and a in reach[b])
