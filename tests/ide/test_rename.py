"""Rename where ops are unknown, and where a name is also spelt outside the IR."""

import textwrap

import pytest

from mlir_analysis.errors import UserError
from mlir_analysis.findings import apply_edits
from mlir_analysis.ide.fixes import suppression
from mlir_analysis.ide.names import name_at
from tests.support import document, run_tool


def marked(source):
    """The first name with a `|`. A `|` stands after the sigil of each mention that must change."""
    source = textwrap.dedent(source)
    opened = document(source.replace("|", ""))
    return next(filter(None, (name_at(opened, at) for at in places(source)))), source


def places(source):
    return [at - n for n, at in enumerate(i for i, c in enumerate(source) if c == "|")]


def renamed(source):
    name, _ = marked(source)
    return apply_edits(name.text, name.rename(name.word.text[0] + "new_" + name.word.text[1:]))


STORE = """
    util.global private mutable @|hits : i64
    util.func @reset(%zero: i64) -> i64 {
      util.global.store %zero, @|hits : i64
      %0 = util.global.load @|hits : i64
      util.return %0 : i64
    }
"""
EXPORT = """
    flow.executable private @blur {
      flow.executable.export public @|blur
      builtin.module { func.func @|blur() { return } }
    }
    flow.executable private @sharpen {
      flow.executable.export public @blur
      builtin.module { func.func @blur() { return } }
    }
    util.func @both() {
      flow.dispatch @blur::@|blur() : () -> ()
      flow.dispatch @sharpen::@blur() : () -> ()
      util.return
    }
"""
SHADOW = """
    util.func @f(%|t: tensor<4xf32>) -> tensor<4xf32> {
      %r = flow.dispatch.workgroups(%|t) : (tensor<4xf32>) -> %|t =
          (%|t: !iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xf32>>) {
        %v = iree_tensor_ext.dispatch.tensor.load %|t, offsets = [0], sizes = [4], strides = [1]
            : !iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xf32>> -> tensor<4xf32>
        flow.return
      }
      util.return %r : tensor<4xf32>
    }
"""
TIED = "util.func private @f(%|t: tensor<4xf32>) -> %|t\nutil.func private @g(%t: tensor<4xf32>)\n"
TABLE = """
    vm.module @m {
      vm.func @f(%i: i32) {
        vm.br_table %i { default: ^|done, 0: ^|done }
      ^|done:
        vm.return
      }
    }
"""
CHECKED = """
    // RUN: tool %s --split-input-file --check-prefixes=CHECK,fast
    // CHECK-LABEL: func @|scale(
    // fast: call @|scale{{.*}} @scale_all [[scale]]
    // Prose about @scale stays.
    func.func private @|scale()
    func.func private @scale_all()
    // -----
    // CHECK-LABEL: @scale
    func.func private @scale()
"""
ON_IREE = {"store": STORE, "export": EXPORT, "shadow": SHADOW, "tied": TIED, "table": TABLE}
ELSEWHERE = {
    "checks": CHECKED,
    "variadic mark on its own line": """
        llvm.func @log(%|level: i32,
          ...
        ) -> i32 {
          llvm.return %|level : i32
        }
    """,
    "use with a region": """
        net.graph @a { net.node @in { net.edge @|out when { net.always } }
          net.node @|out { } }
        net.graph @b { net.node @out { } }
    """,
    "inner symbol": """
        chip.block @Adder { %w = chip.wire sym @|carry : i1 }
        chip.block @Other { %w = chip.wire sym @carry : i1 }
        chip.path @p [@Adder::@|carry]
    """,
    "named from another module": """
        module @library { transform.named_sequence @|tile() { transform.yield } }
        func.func private @f() attributes {strategy = #my.strategy<@|tile>}
    """,
    "carried through two regions": """
        func.func @f(%a: i32) {
          %r = my.repeat(%|n = %a) : i32 test { my.yield %|n } step { my.yield %|n }
          %s = my.repeat(%n = %a) : i32 test { my.yield %n } step { my.yield %n }
          return
        }
    """,
    "bound after an arrow": """
        func.func @f(%a: i32) {
          my.map(%a -> %|e : i32) first { my.use %|e } second { my.use %|e }
          return
        }
    """,
    "used before it is defined": """
        chip.block @a() { chip.drive %|late
          %|late = chip.wire : i1 }
        chip.block @b() { %late = chip.wire : i1 }
    """,
}


@pytest.mark.parametrize("case", [*ON_IREE, *ELSEWHERE])
def test_rename_changes_each_mention_and_no_other(case):
    source = textwrap.dedent((ON_IREE | ELSEWHERE)[case])
    plain = source.replace("|", "")
    expected = source.replace("|", "new_")
    for name in filter(None, (name_at(document(plain), place) for place in places(source))):
        assert apply_edits(plain, name.rename("new_" + name.word.text[1:])) == expected
    assert renamed(source) == expected


def test_iree_accepts_the_results():
    text = "\n// -----\n".join(map(renamed, ON_IREE.values()))
    done = run_tool("iree-opt", "--split-input-file", text=text)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("case", ["store", "export", "table", "carried through two regions"])
def test_references_are_the_same_mentions(case):
    name, source = marked((ON_IREE | ELSEWHERE)[case])
    assert len(name.occurrences()) == source.count("|")


@pytest.mark.parametrize(
    ("source", "use", "line"),
    [
        (STORE, "%zero, @", 1),
        (EXPORT, "@blur::@", 2),
        (EXPORT, "@sharpen::@", 6),
        (ELSEWHERE["use with a region"], "edge @", 2),
    ],
)
def test_definition(source, use, line):
    opened = document(source.replace("|", ""))
    name = name_at(opened, opened.text.index(use) + len(use))
    assert opened.lines.line_of(name.definition().start) == line


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (
            'chip.block @b(in %|clk: i1) { }\nchip.instance "x" @b(clk: %c: i1)',
            "line 2 has clk in a port's name",
        ),
        ('net.graph @g attributes {start = "idle"} {\nnet.node @|idle { } }', '1 has "idle" in a'),
        ('chip.block @|Top { }\nchip.note {target = "~Chip/Top>w"}', "line 2 has"),
        ("transform.named_sequence @|__transform_main() { transform.yield }", "tools look up"),
        ("// CHECK: @f_part_0\nfunc.func private @|f()", "line 1 has @f_part_0 in a CHECK line"),
        ("// CHECK: @a_b\nfunc.func private @|a$b()", "line 1 has @a_b in a CHECK line"),
        ('// CHECK: "dump_f.mlir"\nfunc.func private @|f()', "line 1 has dump_f.mlir in a"),
        ('// CHECK: @arm_elf\nmy.variant @|arm_elf target("arm-elf")', "line 1 has @arm_elf in"),
        ("// CHECK: %g = \nutil.global @|g : i8", "line 1 has %g in a CHECK line"),
        ("// CHECK-LABEL: @sca\nfunc.func private @|scale()", "line 1 has @sca in a CHECK line"),
        ("// RUN: runner %s -e go\nfunc.func private @|go()", "line 1 has go in a RUN line"),
        ("// expected-error @+1 {{'go' is bad}}\nfunc.func private @|go()", "expected message"),
        ("// CHECK: wire carry;\n%|carry = chip.wire : i1", "line 1 has carry in a CHECK line"),
        (
            "// CHECK: @f\nmodule { func.func private @|f() }\nmodule { func.func private @f() }",
            "line 1 has @f in a CHECK line",
        ),
        (
            "my.lib @a { my.def @|f(%p) }\nmy.lib @b { my.def @f(%q) }\nmy.lib @c { %x = my.load @f }",
            "line 3 has @f in an op that we can't resolve",
        ),
    ],
)
def test_rename_refuses_and_names_the_mention(source, reason):
    with pytest.raises(UserError, match=reason):
        renamed(source)


@pytest.mark.parametrize(
    "source",
    [
        "my.global @|a\nmy.global @b",
        "my.global @b\nmy.lib @l { my.def @|a\n%x = my.load @b : i1 }",
        "chip.extern @e(in %|a: i1, in %b: i1)",
    ],
)
def test_a_name_that_an_unknown_op_has_is_taken(source):
    with pytest.raises(UserError, match="b is already"):
        marked(source)[0].rename("b")


@pytest.mark.parametrize(
    ("above", "after"),
    [
        ("// expected-remark @+1 {{seen}}", ""),
        ("// expected-remark @below {{seen}}", " // mlir-analyzer: ignore[tensor-copy] why"),
        ("", " // expected-remark {{seen}}"),
        ("// CHECK: [[@LINE+1]]", " // mlir-analyzer: target=any"),
    ],
)
def test_suppress_keeps_the_lines_that_a_test_counts(above, after):
    op = "  %m = memref.alloca(%n) : memref<?xi8>"
    opened = document(f"func.func @f(%n: index) {{\n{above}\n{op}{after}\n  return\n}}\n")
    (finding,) = opened.findings()
    text = apply_edits(opened.text, suppression(opened, finding).edits)
    assert document(text).findings() == []
    assert text.split("\n")[1] == above
    assert text.split("\n")[2].startswith(op)
    assert "expected" not in after or text.split("\n")[2].endswith(after)
