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

    The fix rewrites only what has changed, keeping names and comments.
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
    _report(ctx, op, change, old.changed_in, edits)


def _report(ctx: Context, op: Op, change: str, changed_in: int, edits: list[TextEdit]) -> None:
    fixes = [Fix("Upgrade to today's syntax", tuple(edits))] if edits else []
    message = f"outdated syntax: {change} (since MLIR {changed_in})"
    ctx.report(op, message, fixes=fixes, data={"changed_in": changed_in})
