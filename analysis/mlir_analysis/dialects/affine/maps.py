"""How affine ops spell a map with its operands."""

from collections.abc import Sequence

from mlir_analysis.assembly.format import Element, directive
from mlir_analysis.assembly.parser import Parser
from mlir_analysis.assembly.printer import Printer
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.affine import AffineMap, Const, Dim, IntegerSet, Sym
from mlir_analysis.ir.base import Attribute
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.template import Slot
from mlir_analysis.ir.views import Computed, Size
from mlir_analysis.wording import counted


def parse_inputs(p: Parser, applied: Attribute) -> list[Slot]:
    """`(dims)[symbols]`, after a map or set."""
    dims = p.enclosed("(", p.operand)
    symbols = p.enclosed("[", p.operand) if p.word == "[" else []
    if isinstance(applied, AffineMap | IntegerSet):
        noun = "map" if isinstance(applied, AffineMap) else "set"
        if (len(dims), len(symbols)) != (applied.num_dims, applied.num_symbols):
            takes = f"{counted(applied.num_dims, 'dim')} and "
            takes += counted(applied.num_symbols, "symbol")
            raise Invalid(f"the {noun} takes {takes}, but is given {len(dims)} and {len(symbols)}")
    return dims + symbols


def show_applied(out: Printer, applied: Attribute, values: Sequence[Value]) -> str:
    assert isinstance(applied, AffineMap | IntegerSet)
    dims, symbols = values[: applied.num_dims], values[applied.num_dims :]
    return f"{out.text_of(applied)}({out.names(dims)})" + f"[{out.names(symbols)}]" * bool(symbols)


def show_results(out: Printer, map_: AffineMap, values: Sequence[Value]) -> list[str]:
    """Each result, with values in place of dims and symbols."""
    names = [out.name(value) for value in values]
    symbols = [f"symbol({name})" for name in names[map_.num_dims :]]
    return [result.show(names, symbols) for result in map_.results]


def check_inputs(applied: AffineMap | IntegerSet, count: int, name: str = "the map") -> None:
    if applied.num_inputs != count:
        raise Invalid(f"{name} takes {counted(applied.num_inputs, 'input')}, but is given {count}")


def as_sizes(map_: AffineMap, values: Sequence[Value]) -> list[Size]:
    sizes: list[Size] = []
    for result in map_.apply([Sym(i) for i in range(len(values))]):
        if isinstance(result, Const):
            sizes.append(result.value)
        elif isinstance(result, Dim | Sym):
            sizes.append(values[result.position])
        else:
            sizes.append(Computed(result, tuple(values)))
    return sizes


@directive("applied")
def _applied(attribute: str, group: str) -> Element:
    """`#map(%i)[%n]`, or the same with a set."""

    def parse(p: Parser) -> None:
        p.attrs[attribute] = p.attribute()
        p.operands[group] = parse_inputs(p, p.attrs[attribute])

    return Element(
        parse, lambda out, op: out.word(show_applied(out, op.attrs[attribute], op.group(group)))
    )


@directive("subscripts")
def _subscripts(attribute: str, group: str) -> Element:
    """`[%i + 1, symbol(%n)]`"""

    def parse(p: Parser) -> None:
        p.attrs[attribute], p.operands[group] = p.affine_of_values()

    def print_(out: Printer, op: Op) -> None:
        shown = show_results(out, op.attr(attribute, AffineMap), op.group(group))
        out.word(f"[{', '.join(shown)}]")

    return Element(parse, print_)
