from mlir_analysis.assembly.printer import print_op
from mlir_analysis.findings import Fix, TextEdit
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.template import Outdated
from mlir_analysis.reader.spans import real_span
from mlir_analysis.rules.framework import Context, Phase, rule
from mlir_analysis.rules.support.old_structure import old_structure
from mlir_analysis.rules.support.old_values import upgrade_with_values
from mlir_analysis.settings import Severity


@rule("outdated-syntax", Severity.WARNING, Phase.TEXT)
def check(ctx: Context, op: Op) -> None:
    """An op is spelt as an older MLIR release spelt it.

    The target's tools reject this spelling. mlir-analyzer reads it as today's op, so every other
    rule still applies. With `--target mlir-19`, the spellings of MLIR 19 are current.

    ```mlir
    func.func @larger(%a: f32, %b: f32) -> f32 {
      %m = arith.maxf %a, %b : f32
      return %m : f32
    }
    ```

    The fix rewrites only what has changed, keeping names and comments. It is safe only for a target
    that has the new spelling. With `any`, your tools may be the older ones, so it is unsafe.
    """
    old: Outdated | None = op.template.outdated
    version = ctx.settings.target.toolchain.syntax_version
    if old is None and (found := old_structure(ctx.text, op)) is not None:
        _report(ctx, op, *found)
    if old is None or old.changed_in > version:
        return
    renamed = f"`{old.written}` is now `{op.name}`"
    change = old.advice or (renamed if old.written != op.name else f"`{op.name}` has a new syntax")

    def spelt(part: str | tuple[int, int]) -> str:
        return part if isinstance(part, str) else ctx.text[slice(*real_span(ctx.text, op, *part))]

    edits = [
        TextEdit(*real_span(ctx.text, op, start, end), "".join(map(spelt, parts)))
        for start, end, parts in old.rewrites or ()
    ]
    if old.rewrites is None:
        edits = upgrade_with_values(ctx.edits, op)
    elif respelt := _for_other_release(op, version):
        edits = [ctx.edits.replace(op, [respelt])]
    _report(ctx, op, change, old.changed_in, edits)


def _for_other_release(op: Op, release: int) -> str | None:
    """The whole op, if the target spells it in neither the old way nor that of MLIR 22."""
    from mlir_analysis.dialects.releases import spellings_of  # It loads linalg, which is slow.

    spellings = spellings_of(release)
    is_respelt = spellings(op) and not any(region.length for region in op.regions)
    return print_op(op, spellings=spellings) if is_respelt else None


def _report(ctx: Context, op: Op, change: str, changed_in: int, edits: list[TextEdit]) -> None:
    is_one_toolchain = len(ctx.settings.target.covered) == 1
    fixes = [Fix("Upgrade to today's syntax", tuple(edits), is_one_toolchain)] if edits else []
    message = f"outdated syntax: {change} (since MLIR {changed_in})"
    ctx.report(op, message, fixes=fixes, data={"changed_in": changed_in})
