"""Verdicts that the generated programs don't reach, the facts for hover, and the cost."""

import pytest

from mlir_analysis.passes.one_shot.facts import Storage
from tests.bufferize.judges import facts_of, our_verdicts, real_verdicts

ARGUMENTS = "%t: tensor<8xf32>, %u: tensor<8xf32>, %i: index, %x: f32, %b: i1"
UPDATE_SLICE = """
  %s = tensor.extract_slice %t[%from] [2] [1] : tensor<8xf32> to tensor<2xf32>
  %f = linalg.fill ins(%x : f32) outs(%s : tensor<2xf32>) -> tensor<2xf32>
  %r = tensor.insert_slice %f into %t[%to] [2] [1] : tensor<2xf32> into tensor<8xf32>"""
# Each with the ops that are out of place.
BODIES = {
    "equal offsets spelt differently": ([], f"""
        %from = affine.apply affine_map<(d) -> (d * 2)>(%i)
        %to = arith.addi %i, %i : index {UPDATE_SLICE}"""),
    "other offsets": (["tensor.extract_slice"], f"""
        %from = affine.apply affine_map<(d) -> (d * 2)>(%i)
        %to = affine.apply affine_map<(d) -> (d * 2 + 1)>(%i) {UPDATE_SLICE}"""),
    "a buffer that may be written": (["bufferization.to_buffer"], """
        %m = bufferization.to_buffer %t : tensor<8xf32> to memref<8xf32>
        %r = tensor.cast %t : tensor<8xf32> to tensor<8xf32>"""),
    "a buffer that is only read": ([], """
        %m = bufferization.to_buffer %t read_only : tensor<8xf32> to memref<8xf32>
        %r = tensor.cast %t : tensor<8xf32> to tensor<8xf32>"""),
    "a memref that is not writable": (["tensor.insert"], """
        %m = memref.alloc() : memref<8xf32>
        %v = bufferization.to_tensor %m restrict : memref<8xf32> to tensor<8xf32>
        %r = tensor.insert %x into %v[%i] : tensor<8xf32>"""),
    "scratch shared by threads": (["linalg.fill"], """
        %e = tensor.empty() : tensor<1xf32>
        %r = scf.forall (%k) in (8) shared_outs(%o = %t) -> tensor<8xf32> {
          %f = linalg.fill ins(%x : f32) outs(%e : tensor<1xf32>) -> tensor<1xf32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %f into %o[%k] [1] [1] : tensor<1xf32> into tensor<8xf32>
          }
        }"""),
    "scratch of a single thread": ([], """
        %e = tensor.empty() : tensor<1xf32>
        %r = scf.forall (%k) in (1) shared_outs(%o = %t) -> tensor<8xf32> {
          %f = linalg.fill ins(%x : f32) outs(%e : tensor<1xf32>) -> tensor<1xf32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %f into %o[%k] [1] [1] : tensor<1xf32> into tensor<8xf32>
          }
        }"""),
    "a destination that is reused": ([], """
        %f = linalg.fill ins(%x : f32) outs(%t : tensor<8xf32>) -> tensor<8xf32>
        %r = bufferization.materialize_in_destination %f in %t
            : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>"""),
    "an op without a model": (["arith.negf", "tensor.insert"], """
        %n = arith.negf %t : tensor<8xf32>
        %r = tensor.insert %x into %n[%i] : tensor<8xf32>"""),
    "an external function": (["func.call"], """
        func.call @unknown(%t) : (tensor<8xf32>) -> ()
        func.call @reads(%t) : (tensor<8xf32>) -> ()
        %r = tensor.insert %x into %t[%i] : tensor<8xf32>"""),
    "a recursive function": (["func.call"], """
        func.call @again(%t) : (tensor<8xf32>) -> ()
        %r = tensor.insert %x into %t[%i] : tensor<8xf32>"""),
}  # fmt: skip
CALLEES = """
func.func private @unknown(tensor<8xf32>)
func.func private @reads(tensor<8xf32> {bufferization.access = "read"})
func.func @again(%t: tensor<8xf32>) {
  call @again(%t) : (tensor<8xf32>) -> ()
  return
}
"""


def function(body, name="f"):
    return (
        f"func.func @{name}({ARGUMENTS}) -> tensor<8xf32> {{{body}\nreturn %r : tensor<8xf32>\n}}\n"
    )


@pytest.mark.parametrize("name", BODIES)
def test_verdict(name):
    expected, body = BODIES[name]
    assert [op for _, _, op, _ in our_verdicts(CALLEES + function(body))] == expected


def test_verdicts_are_those_of_mlir_opt():
    text = CALLEES + "".join(function(b, f"f{n}") for n, (_, b) in enumerate(BODIES.values()))
    assert our_verdicts(text) == real_verdicts(text)


def test_each_tensor_has_a_home():
    (facts,) = facts_of(function("""
      %k = arith.constant dense<1.0> : tensor<8xf32>
      %own = tensor.insert %x into %k[%i] : tensor<8xf32>
      %r = scf.for %n = %i to %i step %i iter_args(%acc = %t) -> tensor<8xf32> {
        %part = tensor.extract_slice %acc[0] [2] [1] : tensor<8xf32> to tensor<2xf32>
        scf.yield %acc : tensor<8xf32>
      }
      %e = tensor.empty() : tensor<8xf32>
      %either = arith.select %b, %k, %e : tensor<8xf32>"""))  # fmt: skip
    homes = {
        value.name: [(home.root.name, home.storage, home.whole) for home in facts.homes(value)]
        for value in facts.graph.tensors
    }
    assert homes["%own"] == [("%own", Storage.COPY, True)]
    assert homes["%r"] == homes["%acc"] == [("%t", Storage.ARGUMENT, True)]
    assert homes["%part"] == [("%t", Storage.ARGUMENT, False)]
    assert homes["%either"] == [("%k", Storage.CONSTANT, True), ("%e", Storage.ALLOCATION, True)]


def chain_of_tiles(n):
    return f"""
      %t{n + 1} = scf.for %k = %i to %i step %i iter_args(%acc = %t{n}) -> tensor<8xf32> {{
        %in = tensor.extract_slice %u[%k] [2] [1] : tensor<8xf32> to tensor<2xf32>
        %out = tensor.extract_slice %acc[%k] [2] [1] : tensor<8xf32> to tensor<2xf32>
        %new = linalg.exp ins(%in : tensor<2xf32>) outs(%out : tensor<2xf32>) -> tensor<2xf32>
        %put = tensor.insert_slice %new into %acc[%k] [2] [1] : tensor<2xf32> into tensor<8xf32>
        scf.yield %put : tensor<8xf32>
      }}"""


def chain_of_slices(n):
    return f"""
      %s{n} = tensor.extract_slice %t{n}[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
      %w{n} = tensor.insert %x into %s{n}[%i] : tensor<2xf32>
      %t{n + 1} = tensor.insert_slice %w{n} into %t{n}[%i] [2] [1]
          : tensor<2xf32> into tensor<8xf32>"""


def chain_of_branches(n):
    return f"""
      %t{n + 1} = scf.if %b -> tensor<8xf32> {{
        %w = tensor.insert %x into %t{n}[%i] : tensor<8xf32>
        scf.yield %w : tensor<8xf32>
      }} else {{
        scf.yield %t{n} : tensor<8xf32>
      }}"""


def chain_of_blocks(n):
    return f"""
      %w{n} = tensor.insert %x into %t{n}[%i] : tensor<8xf32>
      cf.br ^b{n}(%w{n} : tensor<8xf32>)
    ^b{n}(%t{n + 1}: tensor<8xf32>):"""


@pytest.mark.parametrize(
    "link", [chain_of_tiles, chain_of_slices, chain_of_branches, chain_of_blocks]
)
def test_work_is_linear_when_one_alias_set_spans_the_function(link):
    def steps(length):
        cast = "tensor.cast {} : tensor<8xf32> to tensor<8xf32>"
        links = "".join(map(link, range(length)))
        body = f"\n%t0 = {cast.format('%t')}{links}\n%r = {cast.format(f'%t{length}')}"
        (facts,) = facts_of(function(body))
        assert facts.copies == []
        assert facts.may_alias(facts.function.body.args[0], facts.graph.ops[-1][0].operands[0])
        return facts.steps

    assert 0 < steps(600) <= 11 * steps(60)
