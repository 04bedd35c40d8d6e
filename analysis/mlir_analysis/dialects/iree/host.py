"""The ops around a model's dispatches: regions that become one, and tensors that cross its ABI."""

from collections.abc import Sequence
from itertools import islice

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import define, require
from mlir_analysis.assembly.format import Element, directive, print_with
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.dialects import flow_checks as flow
from mlir_analysis.dialects.iree.syntax import define_host_op
from mlir_analysis.dialects.shaped import checks
from mlir_analysis.ir.bufferization import (
    PASSES_THROUGH,
    READ,
    READS,
    Bufferization,
    ignores,
    yields,
)
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import mix
from mlir_analysis.ir.types import DYNAMIC, DialectType, ShapedType, Type
from mlir_analysis.ir.views import Index
from mlir_analysis.wording import counted


def _dynamic_count(type_: Type) -> int:
    return type_.shape.count(DYNAMIC) if isinstance(type_, ShapedType) else 0


def _dims_by_result(op: Op) -> list[list[Value]]:
    dims = iter(op.group("result_dims"))
    return [list(islice(dims, _dynamic_count(result.type))) for result in op.results]


def _parse_region(p: Parser) -> None:
    def result() -> Type:
        type_ = p.type()
        if _dynamic_count(type_):
            p.operands.setdefault("result_dims", []).extend(p.enclosed("{", p.operand))
        return type_

    p.operands["workload"] = p.enclosed("[", p.operand) if p.word == "[" else []
    p.types["results"] = p.enclosed("(", result) if p.accept("->") else []
    p.attr_dict(keyword=True)
    p.region()
    if p.accept("count"):
        arguments = p.enclosed("(", p.argument)
        p.arrow_types()
        p.region(arguments)


def _print_region(out: Printer, op: Op) -> None:
    print_with(out, op, "[| ~[ $workload ] |]")
    shown = (
        out.text_of(result.type) + (f"{{{out.names(dims)}}}" if dims else "")
        for result, dims in zip(op.results, _dims_by_result(op), strict=True)
    )
    out.word(f"-> ({', '.join(shown)})")
    out.attr_dict(op, keyword=True)
    out.region(op.regions[0])
    for count in op.regions[1].blocks[:1]:
        arguments = ", ".join(f"{out.name(a)}: {out.text_of(a.type)}" for a in count.args)
        out.word(
            f"count({arguments}) -> ({out.texts_of(flow.types_of(count.terminator.operands))})"
        )
        out.region(op.regions[1], len(count.args))


def _verify_dims(op: Op, group: str, values: Sequence[Value]) -> None:
    wanted, given = sum(_dynamic_count(value.type) for value in values), len(op.group(group))
    require(wanted == given, f"needs {counted(wanted, 'dynamic size')}, not {given}")


def _verify_returns(op: Op) -> None:
    for block in op.regions[0].blocks:
        if block.last and block.last.kind == "flow.return" and block.last.length:
            returned = flow.types_of(block.last.operands)
            flow.match_types(
                returned, "the body returns", flow.types_of(op.results), "the op gives"
            )


def _region_sizes(op: Op, index: int) -> list[Index]:
    return mix(op.results[index].shaped.shape, _dims_by_result(op)[index])


define(
    "flow.dispatch.region",
    "Ops that IREE must compile into one dispatch, which takes what they use as its inputs.",
    "result_dims:index* workload:index*",
    "results*",
    regions=("body", "workgroup_count"),
    parse=_parse_region,
    print=_print_region,
    verify=lambda op: _verify_dims(op, "result_dims", op.results),
    verify_context=_verify_returns,
    result_sizes=_region_sizes,
    running_regions=1,
    speculatable=checks.never,
    terminator="flow.return",
    traits=Trait.RECURSIVE | Trait.CHOICE | Trait.HOST,
)
define(
    "flow.return",
    "Ends a region of a flow op, giving its results.",
    "operands*",
    format=flow.YIELD_FORMAT,
    traits=Trait.PURE | Trait.TERMINATOR,
    # IREE gives each result of a dispatch a buffer of its own. Our rewrite runs the body in line.
    bufferization=Bufferization(
        role=lambda op, index, upstream: READ if upstream else yields(op, index, upstream)
    ),
)

_ANY, _NAME = kinds.optional(kinds.ANY), kinds.optional(kinds.STRING)
_ON = "[| on ~( $affinity ) |]"
_WAIT = "[| wait ~( $wait_fence ) @fat_arrow |]"
_SOURCE_DIMS = "[| ~{ ~$source_dims ~} |]"
_FENCE = DialectType("!hal.fence", None)


@directive("fat_arrow")
def _fat_arrow() -> Element:
    """`=>`, which is two tokens."""
    return Element(lambda p: p.expect("=", ">"), lambda out, op: out.word("=>"))


def _verify_source_dims(op: Op) -> None:
    _verify_dims(op, "source_dims", op.group("source"))


define_host_op(
    "hal.tensor.import",
    "The contents of one of the host's buffers, as a tensor.",
    "source:dialect target_dims:index* wait_fence:dialect? byte_offset:index?",
    "target:any_tensor",
    attrs={"target_encoding": kinds.TYPE, "consume": kinds.FLAG, "name": _NAME, "affinity": _ANY},
    types={"wait_fence": lambda types: _FENCE},
    format=f"""{_ON} {_WAIT} [| consume $consume |] $source [| offset ~( $byte_offset ) |]
        [| $name |] : type($source) -> @encoded($target_encoding,$target)
        [| ~{{ ~$target_dims ~}} |] @attrs""",
    verify=lambda op: _verify_dims(op, "target_dims", op.results),
    result_sizes=checks.sized_by("target_dims"),
    reads=("source", "wait_fence"),
    bufferization=Bufferization(
        role=ignores, writable=lambda op: "consume" in op.attrs, external=True
    ),
)
define_host_op(
    "hal.tensor.export",
    "Hands a tensor to the host, as a buffer.",
    "source:any_tensor source_dims:index*",
    "target:dialect",
    attrs={"source_encoding": kinds.TYPE, "name": _NAME, "affinity": _ANY},
    format=f"""{_ON} $source [| $name |] : @encoded($source_encoding,$source) {_SOURCE_DIMS}
        -> type($target) @attrs""",
    verify=_verify_source_dims,
    traits=Trait.PURE | Trait.PINNED,
    bufferization=READS,
)
for _name, _wait, _word, _summary in (
    ("alias", _WAIT, "to", "Passes a tensor through, asking that it be stored in a host buffer."),
    (
        "transients",
        "",
        "from",
        "Passes a tensor through, lending a buffer for the scratch it needs.",
    ),
):
    define_host_op(
        f"hal.tensor.{_name}",
        _summary,
        "source:any_tensor source_dims:index* storage:dialect"
        + " wait_fence:dialect?" * bool(_wait),
        "result:any_tensor",
        attrs={"affinity": _ANY},
        types={"result": "source", **({"wait_fence": lambda types: _FENCE} if _wait else {})},
        format=f"""{_ON} {_wait} $source : type($source) {_SOURCE_DIMS}
            {_word} $storage : type($storage) @attrs""",
        verify=_verify_source_dims,
        result_sizes=checks.sized_like("source"),
        writes=("storage",),
        bufferization=PASSES_THROUGH,
    )
define_host_op(
    "hal.tensor.barrier",
    "Passes tensors through, and signals a fence once all are computed.",
    "sources:any_tensor* signal_fence:dialect",
    "results:any_tensor*",
    types={"results": "sources"},
    format="@listed(join,sources*) @fat_arrow $signal_fence : type($signal_fence) @attributes",
    result_sizes=checks.sized_like_operand,
    writes=("signal_fence",),
    bufferization=PASSES_THROUGH,
)

define_host_op(
    "flow.tensor.tie_shape",
    "Passes a tensor through, stating its dynamic sizes.",
    "source:tensor source_dims:index*",
    "result:tensor",
    types={"source": "result"},
    result_sizes=checks.sized_like("source"),
    traits=Trait.PURE,
    bufferization=PASSES_THROUGH,
    format=f"$source @attrs : type($result) {_SOURCE_DIMS}",
)
define_host_op(
    "flow.tensor.reshape",
    "The same elements in another shape.",
    "source:tensor source_dims:index* result_dims:index*",
    "result:tensor",
    verify=lambda op: _verify_dims(op, "result_dims", op.results),
    result_sizes=checks.sized_by("result_dims"),
    traits=Trait.PURE,
    bufferization=READS,
    format=f"""$source : type($source) {_SOURCE_DIMS} -> type($result)
        [| ~{{ ~$result_dims ~}} |] @attributes""",
)
