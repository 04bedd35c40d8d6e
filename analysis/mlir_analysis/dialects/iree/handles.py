"""The devices, fences and buffer views that the wrapper around a model's entry handles."""

from dataclasses import replace

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.dialects.iree.syntax import define_host_op
from mlir_analysis.errors import Unmodelled
from mlir_analysis.ir.attributes import IntegerAttr
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.types import I32, I64, DialectType

_FENCE = DialectType("!hal.fence", None)
_FLAGS = "flags ~( $flags )"


def _parse_flags(p: Parser) -> IntegerAttr:
    if p.advance().strip('"') != "None":
        raise Unmodelled
    return IntegerAttr(0, I64)


_NO_FLAGS = {"flags": replace(kinds.ANY, parse=_parse_flags, show=lambda _: '"None"')}


define_host_op(
    "util.null",
    "A reference to nothing.",
    "",
    "result",
    format="@attrs : type($result)",
    traits=Trait.PURE,
)
define_host_op(
    "hal.devices.get",
    "The device with this index, among those that the program was loaded with.",
    "index:index",
    "result:dialect",
    format="$index @attrs : type($result)",
    traits=Trait.PURE,
)
define_host_op(
    "hal.buffer_view.dim",
    "The size of one dimension of a host's buffer.",
    "buffer_view:dialect",
    "result:index",
    attrs={"index": kinds.INDEX},
    format="~< ~$buffer_view : type($buffer_view) ~> ~[ $index ] : type($result) @attributes",
    speculatable=lambda op: False,
    traits=Trait.PURE,
)
define_host_op(
    "hal.fence.create",
    "A fence that has not been signalled.",
    "device:dialect",
    "result:dialect",
    attrs=_NO_FLAGS,
    format=f"device ~( $device : type($device) ) {_FLAGS} : type($result) @attributes",
)
define_host_op(
    "hal.fence.signal",
    "Signals a fence.",
    "fence:dialect",
    "",
    format="~< ~$fence : type($fence) ~> @attributes",
)
define_host_op(
    "hal.fence.await",
    "Waits until the fences are signalled, and gives a status.",
    "timeout_millis fences:dialect*",
    "status",
    attrs=_NO_FLAGS,
    types={"timeout_millis": lambda types: I32, "fences": lambda types: _FENCE},
    format=f"""until ~( [ $fences ] ) timeout_millis ~( $timeout_millis ) {_FLAGS}
        : type($status) @attributes""",
)
