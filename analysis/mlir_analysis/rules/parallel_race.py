"""Iterations of a parallel loop that touch one element."""

from mlir_analysis.buffers.consumers import reads_for_use
from mlir_analysis.buffers.races import Race, races
from mlir_analysis.ir.affine import Dim
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import as_structured
from mlir_analysis.ir.types import ShapedType
from mlir_analysis.rules.framework import Context, Phase, rule, show
from mlir_analysis.rules.support.safety import Notes, as_data, buffers_of, in_example, show_element
from mlir_analysis.settings import Severity


@rule("parallel-race", Severity.WARNING, Phase.FUNCTION)
def check(ctx: Context, function: Op) -> None:
    """One iteration of a parallel loop writes an element that another reads or writes.

    It covers `scf.parallel`, `affine.parallel` and `scf.forall`, on buffers and on `shared_outs`
    tensors, through slices, casts and calls. It also covers a linalg op that accumulates along a
    dimension which it calls `parallel`.

    ```mlir
    func.func @shift(%row: memref<32xi32>) {
      affine.parallel (%i) = (0) to (31) {
        %right = affine.load %row[%i + 1] : memref<32xi32>
        affine.store %right, %row[%i] : memref<32xi32>
      }
      return
    }
    ```

    Give each iteration its own elements, write to a second buffer, combine values with
    `scf.reduce` or `memref.atomic_rmw`, or make the loop sequential.

    The race must happen on every input for which two iterations run. Indices or conditions that
    depend on loaded data are not judged, and neither is a loop with an op that may be a barrier or
    a lock. Iterations that all store the same value are not reported.
    """
    buffers = ctx.shared(buffers_of)
    for race in races(buffers):
        _report(ctx, race)
    for op in buffers.ops:
        if op.regions and op.definition.structured:
            _check_iterators(ctx, op)


def _report(ctx: Context, race: Race) -> None:
    base, other = race.write.footprint.base, race.other
    first, second = (
        ", ".join(f"{counter.name} = {number}" for counter, number in iteration)
        for iteration in race.iterations
    )
    verb = "reads" if other.footprint.reads else "also writes"
    message = (
        f"iteration `{first}` writes {show_element(race.element)} of {show(base)}, which the "
        f"parallel iteration `{second}` {verb}{in_example((), race.inputs)}"
    )
    notes: Notes = [(race.loop, "these iterations may run at the same time")]
    if other.op is not race.write.op:
        notes.append((other.op, f"iteration `{second}` {verb} it here"))
    iterations = [as_data(iteration) for iteration in race.iterations]
    data = {"value": base.name, "element": list(race.element), "iterations": iterations}
    ctx.report(race.write.op, message, notes, data=data)


def _check_iterators(ctx: Context, op: Op) -> None:
    nest = as_structured(op)
    assert nest is not None
    parallel = {loop for loop, kind in enumerate(nest.iterators) if kind == "parallel"}
    for index in range(len(nest.inputs), len(nest.maps)):
        if len(nest.maps[index].results) >= len(parallel):
            continue
        indexed = {loop for expr in nest.maps[index].results for loop in expr.dims()}
        for loop in sorted(parallel - indexed):
            buffers = ctx.shared(buffers_of)
            is_updated = reads_for_use(op, index, buffers.aliases)
            if is_updated and _has_two_trips(op, loop) and buffers.may_run(op):
                output = op.operands[index]
                element = [0] * output.shaped.rank
                message = (
                    f"iterations `d{loop} = 0` and `d{loop} = 1` both update "
                    f'{show_element(element)} of {show(output)}: `d{loop}` is "parallel", but '
                    'should be "reduction"'
                )
                iterations = [{f"d{loop}": 0}, {f"d{loop}": 1}]
                data = {"value": output.name, "element": element, "iterations": iterations}
                ctx.report(op, message, [(output, f"`d{loop}` doesn't index this")], data=data)
                return


def _has_two_trips(op: Op, loop: int) -> bool:
    """A dynamic size may always be 1."""
    nest = as_structured(op)
    return nest is not None and any(
        size > 1 and expr == Dim(loop)
        for operand, map_ in zip(op.operands, nest.maps, strict=False)
        if isinstance(operand.type, ShapedType)
        for expr, size in zip(map_.results, operand.type.shape, strict=False)
    )
