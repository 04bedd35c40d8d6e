"""The pages of the validity rules."""

from mlir_analysis.rules.framework import describe_rule
from mlir_analysis.settings import Severity

PAGES = {
    "syntax-error": """
        A statement can't be read.

        Only that statement is lost. Its results still exist and take their types from their
        uses, so one typo gives one error. A function with an error skips the pass pipeline.

        ```mlir
        func.func @twice(%x: i32) -> i32 {
          %y = arith.addi %x %x : i32
          return %y : i32
        }
        ```

        No validity error is reported where an `expected-error` comment announces it.
        """,
    "undefined-value": """
        A value, block, alias or symbol is used but never defined.

        A name is reported at its first use. Pasted fragments, functions that hold a `...` line,
        and dumps of one function may use what they don't define.

        ```mlir
        func.func @twice(%count: i32) -> i32 {
          %y = arith.addi %count, %cuont : i32
          return %y : i32
        }
        ```

        The fix, which is a guess and so unsafe, uses the nearest name in scope.
        """,
    "redefined-value": """
        A value, block, alias or symbol is defined twice in one scope.

        ```mlir
        func.func @square(%x: i32) -> i32 {
          %x = arith.muli %x, %x : i32
          return %x : i32
        }
        ```

        Rename one of them. Until then, later uses mean the later definition.
        """,
    "use-before-definition": """
        A value is used where its definition doesn't dominate the use.

        ```mlir
        func.func @next(%x: i32) -> i32 {
          %y = arith.addi %x, %one : i32
          %one = arith.constant 1 : i32
          return %y : i32
        }
        ```

        The fix moves the definition, and what it needs, above the use. It is offered only if no
        read crosses a write and no op that may trap leaves its guard.
        """,
    "type-mismatch": """
        A value's type is not the one that its use states or its op allows.

        ```mlir
        func.func @twice(%x: i32) -> i64 {
          %y = arith.addi %x, %x : i64
          return %y : i64
        }
        ```

        Correct the type, or convert the value. Types that hold another dialect's text can be
        spelt in several ways, so they are reported as different only where no spelling could
        make them equal.
        """,
    "invalid-op": """
        An op breaks one of its constraints.

        ```mlir
        func.func @scratch() -> tensor<?xf32> {
          %t = tensor.empty() : tensor<?xf32>
          return %t : tensor<?xf32>
        }
        ```

        The message names the constraint. Until it is met, the op is treated as opaque.
        """,
    "unknown-op": """
        No release of a modelled dialect, and no imported dialect, has an op of this name.

        Ops of other dialects are never reported: they are read as opaque. Where an import may
        lack some of a dialect's ops, only a name one letter from a known one is reported.

        ```mlir
        func.func @twice(%x: i32) -> i32 {
          %y = arith.adddi %x, %x : i32
          return %y : i32
        }
        ```

        The fix, which is a guess and so unsafe, uses the nearest name.
        """,
    "internal-error": """
        mlir-analyzer itself failed on this function or statement.

        The fault is ours, not the file's. Some findings for this function may be missing; the
        rest of the file is analysed as usual. Please report the message with the function.
        """,
}

for _name, _page in PAGES.items():
    describe_rule(_name, Severity.ERROR, _page)
