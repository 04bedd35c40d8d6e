"""Importing, and the dialect that these tests are written in."""

from pathlib import Path

from mlir_analyzer.dialects.importer import Importer
from mlir_analyzer.dialects.loading import load_dialects, registry_of
from mlir_analyzer.dialects.tablegen import installed_includes
from tests.support import document, missing_tool, real_tool

LOOM = Path(__file__).parent / "td"
ARGUMENTS = (
    "%i: i32, %j: i32, %f: f32, %n: index, %t: tensor<4x4xf32>, %m: memref<4xf32>, "
    "%s: !loom.shuttle, %p: !loom.spool<i32>"
)


def upstream_includes():
    return installed_includes(real_tool("llvm-tblgen-22")) or missing_tool("libmlir-22-dev")


def import_dialects(output, *paths):
    outcome = Importer(paths, [upstream_includes()], real_tool("llvm-tblgen-22")).run(output)
    assert outcome.skipped == {}
    output.write_text(outcome.text)
    return output


def registry_from(*files):
    return registry_of(map(load_dialects, files))


def in_function(body, arguments=ARGUMENTS):
    return f"func.func @f({arguments}) {{\n{body}\nreturn\n}}\n"


def errors(text, registry):
    return [finding.message for finding in document(text, registry=registry).errors()]
