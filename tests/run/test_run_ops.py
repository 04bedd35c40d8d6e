"""Ops and types that mlir-runner can't judge, against results worked out here."""

from fractions import Fraction

import numpy as np
import pytest

from tests.run.harness import compiled, run


def unary(op, source, result):
    return compiled(f"""
    func.func @f(%x: {source}) -> {result} {{
      %r = {op} : {source} to {result}
      return %r : {result}
    }}""")


def test_a_double_is_rounded_once_on_its_way_to_half_precision():
    just_over_a_tie = np.array([1 + 2.0**-8 + 2.0**-40, 1 + 2.0**-11 + 2.0**-40, 1e300, np.nan])
    bf16 = unary("arith.truncf %x", "vector<4xf64>", "vector<4xbf16>")(just_over_a_tie)[0]
    f16 = unary("arith.truncf %x", "vector<4xf64>", "vector<4xf16>")(just_over_a_tie)[0]
    np.testing.assert_array_equal(bf16, [1 + 2.0**-7, 1, np.inf, np.nan])
    np.testing.assert_array_equal(f16, [1 + 2.0**-8, 1 + 2.0**-10, np.inf, np.nan])


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("downward", [2048, -2050, 65504]),
        ("upward", [2050, -2048, np.inf]),
        ("toward_zero", [2048, -2048, 65504]),
    ],
)
def test_rounding_modes(mode, expected):
    truncate = unary(f"arith.truncf %x {mode}", "vector<3xf32>", "vector<3xf16>")
    np.testing.assert_array_equal(truncate([2049.5, -2048.5, 1e6])[0], expected)


def test_wide_integers_divide():
    outcome = run(
        """
        func.func @f(%a: i128, %b: i128) -> (i128, f64) {
          %q = arith.divsi %a, %b : i128
          %x = arith.sitofp %q : i128 to f64
          return %q, %x : i128, f64
        }""",
        inputs=(str(-(7 << 100)), "7"),
    )
    assert outcome.results[0] == f"result 0: i128\n{-(1 << 100)}"
    assert float(outcome.results[1].split()[-1]) == pytest.approx(-(2.0**100))


def test_integer_powers():
    power = compiled("""
    func.func @f(%a: vector<5xi32>, %b: vector<5xi32>) -> vector<5xi32> {
      %r = math.ipowi %a, %b : vector<5xi32>
      return %r : vector<5xi32>
    }""")
    assert power([3, -2, -1, 5, 0], [13, 5, -3, -1, 0])[0].tolist() == [3**13, -32, -1, 0, 1]


def test_sparse_and_resource_constants():
    outcome = run("""
    func.func @main() -> (tensor<2x3xi32>, tensor<2xi16>) {
      %s = arith.constant sparse<[[0, 1], [1, 2]], [5, -6]> : tensor<2x3xi32>
      %r = arith.constant dense_resource<weights> : tensor<2xi16>
      return %s, %r : tensor<2x3xi32>, tensor<2xi16>
    }
    {-# dialect_resources: { builtin: { weights: "0x020000000100FEFF" } } #-}
    """)
    assert [text.partition("\n")[2] for text in outcome.results] == [
        "[[ 0  5  0]\n [ 0  0 -6]]",
        "[ 1 -2]",
    ]


def test_scalable_vectors_have_their_least_size():
    outcome = run("""
    func.func @main() {
      %scale = vector.vscale
      %steps = vector.step : vector<[4]xindex>
      vector.print %scale : index
      vector.print %steps : vector<[4]xindex>
      return
    }""")
    assert outcome.output == "1\n( 0, 1, 2, 3 )\n"


def test_a_strided_dma_gathers_from_the_slower_memory():
    dma = compiled("""
    func.func @f(%slow: memref<4x4xi32>, %fast: memref<4xi32, 1>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c4 = arith.constant 4 : index
      %tag = memref.alloca() : memref<1xi32>
      memref.dma_start %slow[%c1, %c2], %fast[%c0], %c4, %tag[%c0], %c4, %c2 : memref<4x4xi32>, memref<4xi32, 1>, memref<1xi32>
      memref.dma_wait %tag[%c0], %c4 : memref<1xi32>
      return
    }""")
    assert dma(np.arange(16).reshape(4, 4), [0] * 4)[1].tolist() == [6, 7, 10, 11]


def test_a_masked_transposed_write_takes_its_mask_in_the_buffers_order():
    write = compiled("""
    func.func @f(%m: memref<2x3xi32>, %v: vector<3x2xi32>, %mask: vector<2x3xi1>) {
      %c0 = arith.constant 0 : index
      vector.transfer_write %v, %m[%c0, %c0], %mask {permutation_map = affine_map<(i, j) -> (j, i)>} : vector<3x2xi32>, memref<2x3xi32>
      return
    }""")
    written = write(np.zeros((2, 3), int), [[1, 2], [3, 4], [5, 6]], [[1, 0, 1], [0, 1, 1]])[0]
    assert written.tolist() == [[1, 0, 5], [0, 4, 6]]


def test_a_huge_vector_can_be_read_and_printed():
    outcome = run("""
    func.func @main() {
      %c0 = arith.constant 0 : index
      %pad = arith.constant 7 : i32
      %m = memref.alloc() : memref<299x300xi32>
      %v = vector.transfer_read %m[%c0, %c0], %pad : memref<299x300xi32>, vector<300x300xi32>
      vector.print %v : vector<300x300xi32>
      return
    }""")
    assert (outcome.output.count("0"), outcome.output.count("7")) == (299 * 300, 300)


def test_allocas_in_a_loop_give_their_stack_back():
    outcome = run(
        """
        func.func @f(%n: index) -> i8 {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %one = arith.constant 1 : i8
          %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %one) -> i8 {
            %m = memref.alloca(%n) : memref<?xi8>
            memref.store %sum, %m[%i] : memref<?xi8>
            %first = memref.load %m[%c0] : memref<?xi8>
            %next = arith.addi %sum, %first : i8
            scf.yield %next : i8
          }
          return %r : i8
        }""",
        inputs=("30000",),
    )
    assert outcome.results == ["result 0: i8\n2"]


def test_stats_count_what_really_ran():
    outcome = run("""
    func.func @main() {
      %kept = memref.alloc() : memref<10xf64>
      affine.for %i = 0 to 3 {
        %scratch = bufferization.clone %kept : memref<10xf64> to memref<10xf64>
        %true = arith.constant true
        bufferization.dealloc (%scratch, %scratch, %kept : memref<10xf64>, memref<10xf64>, memref<10xf64>) if (%true, %true, %true) retain (%kept : memref<10xf64>)
      }
      return
    }""")
    stats = outcome.stats
    assert (stats.allocations, stats.allocated_bytes, stats.peak_bytes) == (4, 320, 160)
    assert (stats.copies, stats.copied_bytes) == (3, 240)


def test_huge_vectors_compute_in_memory():
    v = "vector<24x24xi32>"
    maps = ", ".join(f"affine_map<(i, j, k) -> ({dims})>" for dims in ("i, k", "k, j", "i, j"))
    compute = compiled(f"""
    func.func @f(%m: memref<24x24xi32>, %i: index) -> vector<24xi32> {{
      %c0 = arith.constant 0 : index
      %three = arith.constant dense<3> : {v}
      %a = vector.load %m[%c0, %c0] : memref<24x24xi32>, {v}
      %x, %y = affine.for %n = 0 to 3 iter_args(%p = %a, %q = %three) -> ({v}, {v}) {{
        %t = vector.transpose %p, [1, 0] : {v} to {v}
        %s = arith.subi %t, %q : {v}
        affine.yield %s, %p : {v}, {v}
      }}
      %r = vector.contract {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}} %x, %y, %three : {v}, {v} into {v}
      %one = vector.extract %a[%i, 5] : i32 from {v}
      %put = vector.insert %one, %r[0, %i] : i32 into {v}
      vector.store %put, %m[%c0, %c0] : memref<24x24xi32>, {v}
      %row = vector.extract %r[%i] : vector<24xi32> from {v}
      %tops = vector.multi_reduction <maxsi>, %r, %row [0] : {v} to vector<24xi32>
      return %tops : vector<24xi32>
    }}""")
    x = a = np.random.default_rng(0).integers(-9, 9, (24, 24))
    y = 3
    for _ in range(3):
        x, y = x.T - y, x
    expected = x @ y + 3
    tops, stored, _ = compute(a, 7)
    np.testing.assert_array_equal(tops, expected.max(0))
    expected[0, 7] = a[7, 5]
    np.testing.assert_array_equal(stored, expected)


def rounded_once(exact, digits, least_exponent):
    """A fraction rounded to the nearest even float with so many significant bits."""
    if not exact:
        return 0.0
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    unit = Fraction(2) ** max(exponent - digits + 1, least_exponent)
    return float(round(exact / unit) * unit)


@pytest.mark.parametrize(("element", "digits", "least"), [("f16", 11, -24), ("bf16", 8, -133)])
def test_fma_rounds_once_in_half_precision(element, digits, least):
    """Each product is a tie, which an addend too small for a wider sum to hold must break."""
    type_ = f"vector<64x{element}>"
    fma = compiled(f"""
    func.func @f(%a: {type_}, %b: {type_}, %c: {type_}) -> {type_} {{
      %r = math.fma %a, %b, %c : {type_}
      return %r : {type_}
    }}""")
    generator = np.random.default_rng(0)
    odd = generator.integers(2 ** (digits - 1) // 3 + 1, 2**digits // 3, 64) * 2 + 1
    a, b = odd * generator.choice([-1.0, 1.0], 64), np.full(64, 3.0)
    c = generator.choice([-1, 0, 1], 64) * 2.0 ** generator.integers(least, -10, 64)
    exact = (Fraction(x) * Fraction(y) + Fraction(z) for x, y, z in zip(a, b, c, strict=True))
    assert fma(a, b, c)[0].tolist() == [rounded_once(n, digits, least) for n in exact]
    a[:3], c[:3] = [np.inf, 1, -0.0], [1, np.nan, -0.0]
    assert str(fma(a, b, c)[0][:3].tolist()) == "[inf, nan, -0.0]"


@pytest.mark.parametrize("width", [25, 32, 64, 128])
@pytest.mark.parametrize("op", ["sitofp", "uitofp"])
def test_an_integer_is_rounded_once_on_its_way_to_bf16(op, width):
    top = width - (op == "sitofp")
    ties = [tie << (top - 9 - less) for tie in (0x101, 0x103) for less in (0, 3)]
    numbers = [0, 1, 2 ** (top - 1), *(tie + step for tie in ties for step in (-1, 0, 1))]
    numbers += [-n for n in (*numbers, 2**top)] if op == "sitofp" else []
    count = len(numbers)
    convert = unary(f"arith.{op} %x", f"vector<{count}xi{width}>", f"vector<{count}xbf16>")
    expected = [rounded_once(Fraction(n), 8, -133) for n in numbers]
    assert convert(np.array(numbers, object))[0].tolist() == expected
