"""Workspace folders: their settings, and the symbols of files that are not open."""

from mlir_analyzer.lsp.uris import path_of
from tests.lsp.programs import HEADLINE_CODES, HEADLINES, KERNEL
from tests.lsp.stepping import opening, sent

UNMARKED = HEADLINES.partition("\n")[2]
LATE, HIDDEN = HEADLINE_CODES
PULLS = {"workspace": {"configuration": True, "workspaceFolders": True}}


def folders(*paths):
    return [{"uri": path.as_uri(), "name": path.name} for path in paths]


def codes_by_uri(said):
    published = sent(said, "textDocument/publishDiagnostics")
    return {each["uri"]: [d["code"] for d in each["diagnostics"]] for each in published}


def pushing(**settings):
    params = {"settings": {"mlir-analyzer": settings}}
    return {"method": "workspace/didChangeConfiguration", "params": params}


def test_each_folder_has_its_own_settings(start, tmp_path):
    outer, inner, added = tmp_path / "a", tmp_path / "a" / "é b", tmp_path / "ab"
    stepped = start(capabilities=PULLS, workspaceFolders=folders(outer, inner))
    stepped.queue({"method": "initialized", "params": {}})
    answers = [{"select": ["stack-limit"]}, {"select": [LATE]}, {"select": [HIDDEN]}]
    asked = stepped.answer("workspace/configuration", result=answers)
    assert [item.get("scopeUri") for item in asked["items"]] == [
        None,
        outer.as_uri(),
        inner.as_uri(),
    ]
    uris = [(folder / "k.mlir").as_uri() for folder in (outer, inner, added)] + ["untitled:1"]
    stepped.queue(*(opening(UNMARKED, uri) for uri in uris))
    found = codes_by_uri(stepped.finish())
    assert [found[uri] for uri in uris] == [[LATE], [HIDDEN], [], [LATE]]

    event = {"added": folders(added), "removed": folders(inner)}
    stepped.queue({"method": "workspace/didChangeWorkspaceFolders", "params": {"event": event}})
    stepped.answer("workspace/configuration", result=[{"ignore": [LATE]}, {"select": []}])
    found = codes_by_uri(stepped.finish())
    assert [found[uri] for uri in uris] == [[HIDDEN], [HIDDEN], HEADLINE_CODES, [HIDDEN]]


def test_a_localhost_uri_finds_its_settings_file(start, tmp_path):
    (tmp_path / "mlir-analyzer.toml").write_text(f'select = ["{LATE}"]')
    uri = (tmp_path / "a.mlir").as_uri().replace("file://", "file://localhost")
    assert codes_by_uri(start(UNMARKED, uri=uri).finish()) == {uri: [LATE]}
    assert path_of("file://elsewhere/a.mlir") is None


def test_a_settings_mistake_is_reported_each_time_that_it_is_made(start):
    stepped, counts = start(UNMARKED), []
    for pipeline in "unroll", "unroll", "peel", "unroll":
        stepped.queue(pushing(pipeline=pipeline))
        counts.append(len(sent(stepped.finish(), "window/showMessage")))
    assert counts == [1, 0, 0, 1]


def test_the_status_says_where_the_target_comes_from(start, tmp_path):
    uri, options = (tmp_path / "a.mlir").as_uri(), {"clientShowsResults": True}
    stepped = start(UNMARKED, uri=uri, initializationOptions=options)

    def status(*messages):
        stepped.queue(*messages)
        last = sent(stepped.finish(), "mlir-analyzer/status")[-1]
        return last["target"], last["targetOrigin"], last["settingsFile"]

    assert status() == ("any", "default", None)
    with_run_line = opening(f"// RUN: iree-opt %s\n{UNMARKED}", uri)
    assert status(with_run_line) == ("iree-3", "RUN lines", None)
    file = tmp_path / "pyproject.toml"
    file.write_text('[tool.mlir-analyzer]\ntarget = "mlir-19"')
    assert status(opening(UNMARKED, uri)) == ("mlir-19", "file", str(file))
    assert status(pushing(target="mlir-22")) == ("mlir-22", "editor", str(file))
    assert status(opening(HEADLINES, uri)) == ("any", "comment", str(file))


def test_workspace_symbols_cover_files_that_are_not_open(start, tmp_path):
    (tmp_path / ".gitignore").write_text("build/\n")
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "made.mlir").write_text("func.func private @scale_made()\n")
    (tmp_path / "binary.mlir").write_bytes(b"ML\xefR @scale")
    (tmp_path / "calls.mlir").write_text("func.func @f() {\n  call @scale() : () -> ()\n}\n")
    generic = (
        '"func.func"() <{function_type = () -> (), sym_name = "scale_generic"}> ({}) : () -> ()'
    )
    (tmp_path / "generic.mlir").write_text(generic)
    kernel = tmp_path / "kernel.mlir"
    kernel.write_text(KERNEL)
    stepped = start(rootUri=tmp_path.as_uri())

    def search(query):
        found = stepped.ask("workspace/symbol", {"query": query})["result"]
        return [
            (s["name"], path_of(s["location"]["uri"]).name, s["location"]["range"]["start"]["line"])
            for s in found
        ]

    assert search("scale") == [("@scale_generic", "generic.mlir", 0), ("@scale", "kernel.mlir", 4)]
    assert search("tl") == [("#tail", "kernel.mlir", 0)]
    (tmp_path / "generic.mlir").unlink()
    kernel.write_text(f"\n{KERNEL}")
    assert search("scale") == [("@scale", "kernel.mlir", 5)]
    stepped.queue(opening(KERNEL.replace("@scale", "@scaled"), kernel.as_uri()))
    assert search("scale") == [("@scaled", "kernel.mlir", 4)]
