"""The inline math functions keep their stated error bounds, and libm's special cases."""

import math
from dataclasses import replace

import numpy as np
import pytest

from mlir_analysis.codegen.native import host_machine
from tests.run.harness import compiled

REFERENCES = {
    "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1, "log": np.log, "log2": np.log2,
    "log10": np.log10, "log1p": np.log1p, "sin": np.sin, "cos": np.cos, "tanh": np.tanh,
    "erf": np.vectorize(math.erf), "powf": np.power,
}  # fmt: skip
BOUNDS = {"tanh": 2.7, "erf": 1.7}  # In ulps. The others round a double.
SPECIAL = [0, 0.5, 1, 2, 2.5, 3, 1e-45, 1e-30, 2.0**20, 2.0**24 + 2, 3e38, np.inf, np.nan]
EDGES = np.array([*SPECIAL, *np.negative(SPECIAL)], np.float32)


def mapped(name, element="f32", machine=None):
    type_, count = f"memref<?x{element}>", 1 + (name == "powf")
    operands = ", ".join(f"%x{n}" for n in range(count))
    function = compiled(
        f"""func.func @f({"".join(f"%x{n}: {type_}, " for n in range(count))}%out: {type_}) {{
          linalg.map {{ math.{name} }} ins({operands} : {", ".join([type_] * count)}) outs(%out : {type_})
          return
        }}""",
        machine=machine,
    )
    return lambda *arrays: function(*arrays, arrays[0])[-1]


def assert_within(bound, got, exact, dtype):
    rounded = exact.astype(dtype)
    is_special = ~np.isfinite(rounded) | (exact == 0)
    np.testing.assert_array_equal(got[is_special], rounded[is_special])
    np.testing.assert_array_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))
    info = np.finfo(dtype)
    ulp = np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 1, info.minexp) - info.nmant)
    assert (np.abs(got - exact) / ulp)[~is_special].max() <= bound


@pytest.mark.parametrize("has_fma", [True, False])
@pytest.mark.parametrize("name", REFERENCES)
@np.errstate(all="ignore")
def test_error_bounds_in_f32(name, has_fma):
    generator = np.random.default_rng(0)
    anything = generator.integers(0, 2**32, 50_000, np.uint32).view(np.float32)
    near_zeros = np.arange(1, 300_000, 7) * (np.pi / 2)
    spreads = [generator.uniform(-size, size, 50_000) for size in (1.5, 10, 110)]
    operands = [np.concatenate([EDGES, anything, near_zeros, *spreads]).astype(np.float32)]
    if name == "powf":
        base = np.abs(operands[0])
        reaching = generator.uniform(-150, 128, base.size) / np.log2(base)
        pairs = [(base, reaching), (np.repeat(EDGES, EDGES.size), np.tile(EDGES, EDGES.size))]
        operands = [np.concatenate(side).astype(np.float32) for side in zip(*pairs, strict=True)]
    function = mapped(name, machine=replace(host_machine(), has_fma=has_fma))
    got, exact = function(*operands), REFERENCES[name](*(a.astype(float) for a in operands))
    assert_within(BOUNDS.get(name, 0.501), got, exact, np.float32)
    # Fewer elements than a register holds take the scalar path.
    for at in range(0, got.size, got.size // 20):
        np.testing.assert_array_equal(function(*(a[at : at + 1] for a in operands)), got[at])


@pytest.mark.parametrize("name", ["exp", "log", "sin", "tanh", "erf"])
@np.errstate(all="ignore")
def test_every_f16_is_within_a_hair_of_correctly_rounded(name):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert_within(0.501, mapped(name, "f16")(x), REFERENCES[name](x.astype(float)), np.float16)
