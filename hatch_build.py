"""Builds a wheel without llvmlite for musl Linux, such as Alpine, where llvmlite has none.

No environment marker tells musl from glibc, so `pyproject.toml` can't say this. The wheel is
tagged for musl alone. To build it elsewhere, set MLIR_ANALYZER_PLATFORM to a tag such as
musllinux_1_2_x86_64.
"""

import os

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class MuslHook(BuildHookInterface):
    def initialize(self, version, build_data):
        asked = os.environ.get("MLIR_ANALYZER_PLATFORM")
        platforms = [asked] if asked else platform_tags()
        musl = next((each for each in platforms if each.startswith("musllinux")), None)
        if musl is not None:
            build_data["tag"] = f"py3-none-{musl}"
            required = self.metadata.core.dependencies
            required[:] = [each for each in required if not each.startswith("llvmlite")]
