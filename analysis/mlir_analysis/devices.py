"""What IREE compiles a function for, and the limits that its checks then apply."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

# What IREE's checks take where the target is silent.
DEFAULT_STACK_BYTES = 32 * 1024
DEFAULT_WORKGROUP_BYTES = 64 * 1024
_DEFAULT_NATIVE_VECTOR_BYTES = 8

_BACKEND = re.compile(r'(?:executable\.target|\btarget\s*[(=])\s*<\s*"([^"]*)"')
_ALIAS_USE = re.compile(r"#[\w$-]++(?![.<])")
_BYTE_SIZE = re.compile(r"(\d{1,18})(?:([kmg])(i?)b|b)?", re.IGNORECASE)
_BACKEND_FLAGS = (
    "iree-hal-target-backends", "iree-hal-local-target-device-backends", "iree-hal-target-device",
)  # fmt: skip


class Processor(Enum):
    CPU = auto()
    GPU = auto()
    OTHER = auto()  # VMVX, the host's VM, or a backend that we don't know. It has no such checks.


# By the names of backends and of HAL devices.
_PROCESSORS = {
    **dict.fromkeys(("llvm-cpu", "llvm"), Processor.CPU),
    **dict.fromkeys(("cuda", "rocm", "hip", "amdgpu", "vulkan", "metal", "webgpu"), Processor.GPU),
    **dict.fromkeys(("vmvx", "vmvx-inline"), Processor.OTHER),
}
# The passes and flags that only one kind of backend has.
_PASSES = {
    Processor.CPU: re.compile(r"\biree-(?:codegen-)?llvmcpu-"),
    Processor.GPU: re.compile(r"\biree-(?:codegen-)?(?:gpu|llvmgpu|rocdl|spirv)-"),
    Processor.OTHER: re.compile(r"\biree-(?:codegen-)?vmvx-"),
}


@dataclass(frozen=True, kw_only=True)
class Device:
    """None stands for what is not known, and so is not judged."""

    processor: Processor | None = None
    has_target: bool = False  # The IR states a target, though perhaps out of our sight.
    stack_bytes: int = DEFAULT_STACK_BYTES
    workgroup_bytes: int | None = None
    native_vector_bytes: int | None = None
    index_bits: int = 64

    # What only the compiler's flags decide.
    native_vectors_allowed: int = 512
    checks_stack: bool = True
    checks_vectors: bool = True
    reuses_workgroup_memory: bool = False

    @property
    def vector_bytes(self) -> int | None:
        """The size from which a vector is refused."""
        if self.native_vector_bytes is None or not self.checks_vectors:
            return None
        return self.native_vector_bytes * self.native_vectors_allowed

    def with_target(self, text: str, alias: Callable[[str], str | None] = lambda _: None) -> Device:
        """From a `#hal.executable.target`, or from the head of a `hal.executable.variant`."""
        text = _with_aliases(text, alias)
        backend = _BACKEND.search(text)
        if backend is None:
            return replace(self, has_target=True)
        is_spirv = backend[1].endswith("-spirv")
        processor = Processor.GPU if is_spirv else _PROCESSORS.get(backend[1], Processor.OTHER)
        native = _number(text, "native_vector_size") or _DEFAULT_NATIVE_VECTOR_BYTES
        stack = _number(text, "max_stack_allocation_size")
        workgroup = _number(text, "max_workgroup_memory_bytes")
        return replace(
            self,
            processor=processor if workgroup is None else Processor.GPU,
            has_target=True,
            stack_bytes=DEFAULT_STACK_BYTES if stack is None else stack,
            workgroup_bytes=self.workgroup_bytes if workgroup is None else workgroup,
            native_vector_bytes=native if processor is Processor.CPU else None,
            index_bits=32 if is_spirv else 64,
        )

    def with_flags(self, words: Iterable[str]) -> Device:
        """From the arguments of `iree-compile` or `iree-opt`."""
        device, named, hinted = self, set[Processor | None](), set[Processor | None]()
        for word in words:
            hinted.update(each for each, passes in _PASSES.items() if passes.search(word))
            name, _, value = word.lstrip("-").partition("=")
            is_on = value.lower() not in ("0", "false")
            if name in _BACKEND_FLAGS:
                parts = (part.removesuffix("-spirv") for part in re.findall(r"[\w-]+", value))
                named.update(map(_PROCESSORS.get, parts))
            elif name == "iree-gpu-test-target":
                named.add(Processor.GPU)
            elif name == "iree-llvmcpu-stack-allocation-limit" and (size := _byte_size(value)):
                device = replace(device, stack_bytes=size)
            elif name == "iree-llvmcpu-max-allowed-number-of-native-vectors" and value.isdecimal():
                device = replace(device, native_vectors_allowed=int(value[:18]))
            elif name == "iree-llvmcpu-fail-on-out-of-bounds-stack-allocation":
                device = replace(device, checks_stack=is_on)
            elif "fail-on-out-of-bounds=false" in value:  # The same, as an option of the pass.
                device = replace(device, checks_stack=False)
            elif name == "iree-llvmcpu-fail-on-large-vector":
                device = replace(device, checks_vectors=is_on)
            elif name == "iree-llvmgpu-enable-shared-memory-reuse":
                device = replace(device, reuses_workgroup_memory=is_on)
        # Code for several devices must pass the strictest check.
        strictest = next((each for each in Processor if each in (named - {None} or hinted)), None)
        if strictest is None or device.processor is not None:
            return device
        return replace(device, processor=strictest, has_target=True)


def _with_aliases(text: str, alias: Callable[[str], str | None]) -> str:
    """The text, followed once by the definition of each alias that it leads to."""
    parts, seen = [text], set[str]()
    for part in parts:
        for name in _ALIAS_USE.findall(part):
            if name not in seen:
                seen.add(name)
                parts.append(alias(name) or "")
    return " ".join(parts)


def _number(text: str, key: str) -> int | None:
    found = re.search(rf'\b{key}"?\s*=\s*(0x[0-9a-fA-F]{{1,16}}|\d{{1,19}})', text)
    return int(found[1], 16 if "x" in found[1] else 10) if found else None


def _byte_size(text: str) -> int | None:
    """As IREE's flags write one: `4096`, `64kib` or `1mb`."""
    found = _BYTE_SIZE.fullmatch(text)
    if found is None:
        return None
    power = " kmg".index((found[2] or " ").lower())
    return int(int(found[1]) * (1024 if found[3] else 1000) ** power)
