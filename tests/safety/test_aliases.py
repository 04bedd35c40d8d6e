from mlir_analysis.buffers.aliases import Aliases, may_alias, origins
from tests.support import parse

M = "memref<4xf32>"
TEXT = f"""
func.func private @first(%x: {M}, %y: {M}) -> {M} {{
  memref.copy %y, %x : {M} to {M}
  return %x : {M}
}}
func.func @f(%given: {M}, %flag: i1, %n: index) {{
  %a = memref.alloc() : {M}
  %b = memref.alloc() : {M}
  %apart = memref.alloc() : {M}
  %view = memref.cast %a : {M} to memref<?xf32>
  %d:2 = memref.distinct_objects %given, %apart : {M}, {M}
  %either = arith.select %flag, %a, %b : {M}
  %swapped:2 = scf.for %i = %n to %n step %n iter_args(%p = %a, %q = %b) -> ({M}, {M}) {{
    scf.yield %q, %p : {M}, {M}
  }}
  %called = func.call @first(%b, %apart) : ({M}, {M}) -> {M}
  %unknown = "other.op"() : () -> {M}
  cf.br ^loop(%either : {M})
^loop(%round: {M}):
  cf.cond_br %flag, ^loop(%round : {M}), ^end
^end:
  return
}}
"""


def read():
    callee, function = parse(TEXT)
    blocks = [b for op in function.walk() for region in op.regions for b in region.blocks]
    values = [v for op in function.walk() for v in op.results] + [a for b in blocks for a in b.args]
    return {value.name: value for value in values}, Aliases({"first": callee}.get)


def test_a_buffer_is_followed_forwards():
    named, aliases = read()

    def reached(name):
        return {value.name: sure for value, sure in aliases.reach(named[name]).values.items()}

    maybe = dict.fromkeys(["%either", "%p", "%q", "%swapped#0", "%swapped#1", "%round"], False)
    assert reached("%a") == {"%a": True, "%view": True} | maybe
    assert reached("%b") == {"%b": True, "%called": False} | maybe
    assert reached("%apart") == {"%apart": True, "%d#1": True}


def test_a_call_does_what_its_callee_does():
    named, aliases = read()
    first, second = (aliases.use(named["%called"].op, index) for index in (0, 1))
    assert (first.reads, first.writes, first.escapes) == (False, True, False)
    assert (second.reads, second.writes, second.escapes) == (True, False, False)
    assert Aliases().use(named["%called"].op, 1).escapes


def test_a_buffer_is_followed_backwards():
    named, _ = read()
    for name in "%round", "%swapped#0", "%q":
        assert {value.name for value in origins(named[name])} == {"%a", "%b"}
        assert may_alias(named[name], named["%view"])
        assert may_alias(named[name], named["%unknown"])
        assert not may_alias(named[name], named["%d#1"])
        assert not may_alias(named[name], named["%given"])
