"""Each document reads with its own registry."""

from mlir_analysis.assembly.declaration import Declaration
from mlir_analysis.ir.definition import Group
from mlir_analysis.ir.registry import Registry
from tests.support import document, settings

TEXT = "%c = arith.constant 1 : i32\ntoy.sink %c : i32\n"


class Toy:
    dialects = ("toy",)

    def __init__(self, constraint):
        operands = (Group("input", constraint, ""),)
        self.sink = Declaration(name="toy.sink", operands=operands, format="$input : type($input)")

    def op_names(self, dialect):
        return ["toy.sink"] if dialect == "toy" else []

    def release_of(self, dialect):
        return 0

    def type_interfaces(self, name):
        return None

    def definition(self, name):
        return self.sink if name == "toy.sink" else None


def codes(opened):
    return [finding.code for finding in opened.findings()]


def test_documents_with_different_dialects_do_not_affect_each_other():
    floats, anything = Registry([Toy("float")]), Registry([Toy("any")])
    found = [codes(document(TEXT, registry=r)) for r in (floats, anything, Registry(), floats)]
    assert found == [["type-mismatch"], [], [], ["type-mismatch"]]


def test_a_document_is_read_again_when_its_registry_changes():
    opened = document(TEXT)
    assert codes(opened) == []
    opened.configure(settings(registry=Registry([Toy("float")])))
    assert codes(opened) == ["type-mismatch"]
    opened.configure(settings())
    assert codes(opened) == []
