import pytest

from mlir_analysis.engine.document import Document
from mlir_analysis.settings import BufferizationOptions, Target
from mlir_analysis.syntax.run_lines import Redirect, read_run_lines
from tests.support import document, reported


def words(text):
    return [[list(c.words) for c in p] for line in read_run_lines(text) for p in line.pipelines]


def test_continued_lines_give_each_word_its_line():
    (run,) = read_run_lines(
        "\n// RUN: toy-opt %s \\\r\n// A remark.\n// RUN:  -a='b c' 2>&1 \\\n// RUN: | FileCheck %s"
    )
    tool, check = run.commands
    assert (run.line, run.last_line) == (1, 4)
    assert (tool.words, tool.lines) == (("toy-opt", "%s", "-a=b c"), (1, 1, 3))
    assert tool.redirects == (Redirect("2>&", "1"),)
    assert (tool.flag("a"), tool.flag("b"), check.lines) == ("b c", None, (4, 4))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a|b && c; d", [[["a"], ["b"]], [["c"]], [["d"]]]),
        ('a "x|\\"y" "// ""--" \\;', [[["a", 'x|"y', "// --", ";"]]]),
        ("(a %s | b) | c", [[["a", "%s"], ["b"], ["c"]]]),
        ("a -p=m(f(x,y),z) %(line+1)", [[["a", "-p=m(f(x,y),z)", "2"]]]),
        ("%if gpu %{ a %if x %{-b%} | c %} %else %{ d %}", [[["a", "-b"], ["c"]]]),
        ("a \\\n// RUN:-b\n// END.\n// RUN: c", [[["a", "-b"]]]),
    ],
)
def test_shell_syntax(line, expected):
    assert words(f"// RUN: {line}") == expected


def test_what_stands_before_the_program_is_kept_apart():
    (command,) = read_run_lines("// RUN: not --crash env A=1 /bin/toy-opt < %s")[0].commands
    assert (command.program, command.files) == ("toy-opt", ("%s",))
    assert (command.must_fail, command.environment) == (True, ("A=1",))


def test_definitions_are_expanded_where_they_are_used():
    text = """// DEFINE: %{flags} = -a
    // DEFINE: %{go} = toy-opt \\
    // DEFINE:    %{flags}
    // RUN: %{go}
    // REDEFINE: %{flags} = -b
    // RUN: %{go} %{other}"""
    assert words(text) == [[["toy-opt", "-a"]], [["toy-opt", "-b", "%{other}"]]]


def test_an_unreadable_line_says_why():
    doubling = "".join(f"// DEFINE: %{{d{i + 1}}} = %{{d{i}}} %{{d{i}}}\n" for i in range(60))
    lines = read_run_lines(doubling + "// RUN: %{d60}\n// RUN: a 'b\n// RUN: a >\n// RUN: a")
    assert [line.problem for line in lines] == [
        "its substitutions give more than 100,000 characters",
        "a ' is never closed",
        "'>' has no file after it",
        None,
    ]


TWICE = "func.func private @f()\n{marker}\nfunc.func private @f()\n"


@pytest.mark.parametrize(
    ("run", "marker", "splits"),
    [
        ("", "// -----", True),
        ("", "// ----- helpers -----", False),
        ("", "// ----------", False),
        ("// RUN: toy-opt %s | FileCheck %s", "// -----", False),
        ("// RUN: toy-opt %s | toy-opt --split-input-file", "// -----", False),
        ("// RUN: toy-opt %s \\\n// RUN: -split-input-file", "// -----", True),
        ("// RUN: toy-opt %s -split-input-file", "// ----- helpers -----", False),
        ("// RUN: toy-opt %s -split-input-file", "// CHECK: // -----", True),
        ("// RUN: cat %s | toy-opt -split-input-file", "// -----", True),
        ("// RUN: toy-opt %s -split-input-file='//---'-cut", "//----cut", True),
        ("// RUN: toy-opt %s %{suite_flags}", "// -----", True),
        ("// RUN: toy-opt %s -split-input-file='// '=====", "// =====", True),
        ("// RUN: toy-opt %s -split-input-file='// '=====", "// -----", False),
        ("// RUN: check.sh %s", "// -----", True),
        ("", "// CHECK: // -----// IR Dump After CSE (cse) //----- //", False),
    ],
)
def test_run_lines_decide_whether_a_marker_splits(run, marker, splits):
    found = reported(f"{run}\n{TWICE.format(marker=marker)}")
    assert [code for _, code in found] == ([] if splits else ["redefined-value"])


def test_split_file_parts_are_read_only_if_they_are_mlir():
    text = f"""// RUN: split-file %s %t
// RUN: toy-opt %t/first --split-input-file
// RUN: toy-opt %t/second.mlir
//--- first
{TWICE.format(marker="// -----")}//--- helper.c
int one() {{ return 1; }}
//--- second.mlir
{TWICE.format(marker="// -----")}"""
    assert reported(text) == [(13, "redefined-value")]


@pytest.mark.parametrize(
    ("run", "given", "target", "origin"),
    [
        ("iree-opt %s", "any", "iree-3", "RUN lines"),
        ("mlir-opt %s | mlir-cpu-runner", "any", "mlir-19", "RUN lines"),
        ("/usr/lib/llvm-22/bin/mlir-opt %s", "any", "mlir-22", "RUN lines"),
        ("mlir-opt %s", "any", "any", "default"),
        ("mlir-opt-19 %s | mlir-opt-22", "any", "any", "default"),
        ("iree-opt %s", "mlir-19", "mlir-19", "settings"),
        ("iree-opt %s\n// mlir-analyzer: target=mlir-22", "any", "mlir-22", "comment"),
    ],
)
def test_run_lines_tell_the_target_where_nothing_else_does(run, given, target, origin):
    opened = document(f"// RUN: {run}\n", target=given)
    assert (opened.settings.target, opened.target_origin) == (Target(target), origin)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("-canonicalize", None),
        ("-one-shot-bufferize", BufferizationOptions()),
        (
            '--one-shot-bufferize="allow-unknown-ops=1 check-parallel-regions=false"',
            BufferizationOptions(allow_unknown_ops=True, check_parallel_regions=False),
        ),
        (
            "--pass-pipeline='builtin.module(cse, one-shot-bufferize{dialect-filter=scf,tensor})'",
            BufferizationOptions(dialect_filter=("scf", "tensor"), earlier_passes=("cse",)),
        ),
    ],
)
def test_run_lines_give_the_options_of_bufferization(flags, options):
    assert document(f"// RUN: mlir-opt %s {flags}\n").settings.bufferization == options


def test_editing_a_run_line_gives_what_a_cold_read_does():
    opened = document("// RUN: toy-opt %s\n" + TWICE.format(marker="// -----"))
    for old, new in ("%s", "%s -split-input-file"), ("toy", "iree"), ("RUN", "RAN"):
        opened.replace_text(opened.text.replace(old, new))
        cold = Document(opened.text)
        assert (opened.findings(), opened.settings) == (cold.findings(), cold.settings)
        assert len(opened.source.sections) == 2


@pytest.mark.parametrize(
    ("options", "is_reported"),
    [("", True), ("copy-before-write", False), ("no-analysis-func-filter=g,f", False)],
)
def test_a_copy_is_reported_only_under_the_analysis_that_we_model(options, is_reported):
    text = f"""// RUN: mlir-opt %s -one-shot-bufferize="bufferize-function-boundaries {options}"
    func.func @f(%t: tensor<4xi8>, %x: i8, %i: index) -> (tensor<4xi8>, tensor<4xi8>) {{
      %new = tensor.insert %x into %t[%i] : tensor<4xi8>
      return %new, %t : tensor<4xi8>, tensor<4xi8>
    }}"""
    assert reported(text) == [(3, "tensor-copy")] * is_reported


@pytest.mark.parametrize("options", ["", "allow-return-allocs-from-loops"])
def test_a_run_line_may_allow_a_loop_to_yield_another_buffer(options):
    text = f"""// RUN: mlir-opt %s -one-shot-bufferize="{options}"
    func.func @f(%n: index, %t: tensor<4xi8>) -> tensor<4xi8> {{
      %r = scf.for %i = %n to %n step %n iter_args(%old = %t) -> tensor<4xi8> {{
        %new = tensor.empty() : tensor<4xi8>
        scf.yield %new : tensor<4xi8>
      }}
      return %r : tensor<4xi8>
    }}"""
    assert reported(text, select="yield-not-in-place") == [(5, "yield-not-in-place")] * (
        not options
    )
