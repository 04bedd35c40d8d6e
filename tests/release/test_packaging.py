import json
import re
import sys
import tomllib

from mlir_analyzer import __version__
from tests.support import ROOT


def test_the_dependencies_are_just_what_the_source_imports():
    imported = set()
    for path in [*(ROOT / "analysis").rglob("*.py"), *(ROOT / "server").rglob("*.py")]:
        for statement in re.findall(
            r"^ *((?:import \w+|from \w+\S* import\b).*)", path.read_text(), re.M
        ):
            if re.fullmatch(r"import [\w.]+( as \w+)?( +#.*)?|from .*", statement):
                imported.add(re.split(r"[ .]", statement)[1])
    outside = imported - sys.stdlib_module_names - {"mlir_analysis", "mlir_analyzer"}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert outside == {re.match(r"[\w-]+", each)[0] for each in declared}


def test_the_extension_has_the_packages_version_and_an_icon():
    folder = ROOT / "vscode-extension"
    manifest = json.loads((folder / "package.json").read_text())
    assert manifest["version"] == __version__
    assert (folder / manifest["icon"]).read_bytes().startswith(b"\x89PNG")
