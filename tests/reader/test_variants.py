from mlir_analysis.assembly.attribute_reader import Aliases
from mlir_analysis.reader import templates
from mlir_analysis.reader.templates import Templates

NUMBERS = ["7101", "-7102", "7103.5", "0x7104", "71050000000000000000000", "7.106e-3"]
STATEMENTS = [
    *(
        f"% = arith.constant {number} : {type_}"
        for type_ in ["i16", "ui16", "f32", "index"]
        for number in NUMBERS
    ),
    *(f"func.func private @variant_{name}(i32) -> f32" for name in "abc"),
    *(f"func.func @variant_{name}(i32)" for name in "abc"),
]


def test_a_varied_template_equals_a_parsed_one_and_saves_the_parse(monkeypatch):
    wanted = [Templates(Aliases()).parse(statement) for statement in STATEMENTS]
    parsed, parse = [], templates.parse_statement
    monkeypatch.setattr(templates, "_alias_free", {})
    monkeypatch.setattr(
        templates, "parse_statement", lambda *args: parsed.append(args) or parse(*args)
    )
    cache = Templates(Aliases())
    assert [cache.get(statement) for statement in STATEMENTS] == wanted
    assert len(parsed) <= len(STATEMENTS) - 8
