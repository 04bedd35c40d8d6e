"""The contractions, convolutions and poolings. See `notation` for how to read the tables."""

from collections.abc import Callable

from mlir_analysis.assembly import kinds
from mlir_analysis.assembly.declaration import require
from mlir_analysis.dialects.iterators import MAPS, PARALLEL, REDUCTION, maps_in
from mlir_analysis.dialects.linalg.implied import (
    CAST,
    define_implied,
    parse_with_maps,
    print_with_maps,
)
from mlir_analysis.dialects.linalg.notation import Nest, read_nest
from mlir_analysis.errors import Invalid
from mlir_analysis.ir.attributes import DenseElementsAttr
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import I64

# fmt: off
# These take `indexing_maps` and `cast`.
MATMULS = {
    "matmul": ("mnk: mk kn mn", "the product of two matrices"),
    "batch_matmul": ("bmnk: bmk bkn bmn", "one matrix product for each index of a batch"),
    "batch_reduce_matmul": ("bmnk: bmk bkn mn", "the sum of a batch of matrix products"),
}
_CONTRACTIONS = {
    "dot": ("k: k k .", "the inner product of two vectors"),
    "matvec": ("mk: mk k m", "a matrix times a column vector"),
    "vecmat": ("nk: k kn n", "a row vector times a matrix"),
    "batch_matvec": ("bmk: bmk bk bm", "a batch of matrices times column vectors"),
    "batch_vecmat": ("bnk: bk bkn bn", "a batch of row vectors times matrices"),
    "mmt4d": ("MNKmnk: MKmk NKnk MNmn", "a tiled matrix times the transpose of another"),
    "batch_mmt4d": ("bMNKmnk: bMKmk bNKnk bMNmn", "a batch of tiled, transposed matrix products"),
    "quantized_matmul": ("mnk: mk kn . . mn", "the product of two matrices less their zero points"),
    "quantized_batch_matmul": ("bmnk: bmk bkn . . bmn", "a batch of quantized matrix products"),
}
# These take no strides or dilations.
_PLAIN_CONVOLUTIONS = {
    "conv_1d": "wW: (wW) W w",
    "conv_2d": "hwHW: (hH)(wW) HW hw",
    "conv_3d": "dhwDHW: (dD)(hH)(wW) DHW dhw",
}
_CONVOLUTIONS = {
    "conv_1d_nwc_wcf":               "nwfWc: n(wW)c Wcf nwf",
    "conv_1d_ncw_fcw":               "nfwcW: nc(wW) fcW nfw",
    "conv_2d_nhwc_hwcf":             "nhwfHWc: n(hH)(wW)c HWcf nhwf",
    "conv_2d_nhwc_hwcf_q":           "nhwfHWc: n(hH)(wW)c HWcf . . nhwf",
    "conv_2d_nhwc_fhwc":             "nhwfHWc: n(hH)(wW)c fHWc nhwf",
    "conv_2d_nhwc_fhwc_q":           "nhwfHWc: n(hH)(wW)c fHWc . . nhwf",
    "conv_2d_nchw_fchw":             "nfhwcHW: nc(hH)(wW) fcHW nfhw",
    "conv_2d_nchw_fchw_q":           "nfhwcHW: nc(hH)(wW) fcHW . . nfhw",
    "conv_2d_ngchw_fgchw":           "ngfhwcHW: ngc(hH)(wW) fgcHW ngfhw",
    "conv_2d_ngchw_gfchw":           "ngfhwcHW: ngc(hH)(wW) gfcHW ngfhw",
    "conv_2d_ngchw_gfchw_q":         "ngfhwcHW: ngc(hH)(wW) gfcHW . . ngfhw",
    "conv_2d_nhwgc_gfhwc":           "nhwgfHWc: n(hH)(wW)gc gfHWc nhwgf",
    "conv_2d_nhwgc_gfhwc_q":         "nhwgfHWc: n(hH)(wW)gc gfHWc . . nhwgf",
    "conv_3d_ndhwc_dhwcf":           "ndhwfDHWc: n(dD)(hH)(wW)c DHWcf ndhwf",
    "conv_3d_ndhwc_dhwcf_q":         "ndhwfDHWc: n(dD)(hH)(wW)c DHWcf . . ndhwf",
    "conv_3d_ncdhw_fcdhw":           "nfdhwcDHW: nc(dD)(hH)(wW) fcDHW nfdhw",
    "depthwise_conv_1d_nwc_wc":      "nwcW: n(wW)c Wc nwc",
    "depthwise_conv_1d_ncw_cw":      "nwcW: nc(wW) cW ncw",
    "depthwise_conv_1d_nwc_wcm":     "nwcmW: n(wW)c Wcm nwcm",
    "depthwise_conv_2d_nhwc_hwc":    "nhwcHW: n(hH)(wW)c HWc nhwc",
    "depthwise_conv_2d_nhwc_hwc_q":  "nhwcHW: n(hH)(wW)c HWc . . nhwc",
    "depthwise_conv_2d_nchw_chw":    "nhwcHW: nc(hH)(wW) cHW nchw",
    "depthwise_conv_2d_nhwc_hwcm":   "nhwcmHW: n(hH)(wW)c HWcm nhwcm",
    "depthwise_conv_2d_nhwc_hwcm_q": "nhwcmHW: n(hH)(wW)c HWcm . . nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc":  "ndhwDHWc: n(dD)(hH)(wW)c DHWc ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw":  "ndhwDHWc: nc(dD)(hH)(wW) cDHW ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwmDHWc: n(dD)(hH)(wW)c DHWcm ndhwcm",
}
_POOLINGS = {
    "nwc":   ("nwcW: n(wW)c W nwc", "sum max min max_unsigned min_unsigned"),
    "ncw":   ("ncwW: nc(wW) W ncw", "sum max"),
    "nhwc":  ("nhwcHW: n(hH)(wW)c HW nhwc", "sum max min max_unsigned min_unsigned"),
    "nchw":  ("nchwHW: nc(hH)(wW) HW nchw", "sum max"),
    "ndhwc": ("ndhwcDHW: n(dD)(hH)(wW)c DHW ndhwc", "sum max min"),
}
_POOLING_FUNCTIONS = {
    "sum": ("add", "sum"), "max": ("max_signed", "maximum"), "min": ("min_signed", "minimum"),
    "max_unsigned": ("max_unsigned", "unsigned maximum"),
    "min_unsigned": ("min_unsigned", "unsigned minimum"),
}
# fmt: on
NOTATIONS: dict[str, str] = {}  # Of every op that the tables declare.


def _window_steps(count: int) -> kinds.Kind:
    return kinds.Kind(
        f"a dense list of {count} i64",
        lambda a: (
            isinstance(a, DenseElementsAttr) and a.type.shape == (count,) and a.type.element is I64
        ),
        required=False,
    )


def _define_fixed(
    name: str, summary: str, notation: str, recipe: str = "", windows: int = 0
) -> None:
    def nest(op: Op) -> Nest:
        if not windows:
            return read_nest(notation)
        return read_nest(notation, op.ints("strides"), op.ints("dilations"))

    NOTATIONS[name] = notation
    inputs = notation.count(" ") - 1
    attrs = dict.fromkeys(("strides", "dilations"), _window_steps(windows)) if windows else {}
    recipe = recipe or ("product" if inputs == 2 else "quantized")
    define_implied(name, summary, inputs, nest, recipe, attrs=attrs)


def _convolution_summary(name: str, notation: str) -> str:
    image, kernel = name.removesuffix("_q").upper().split("_")[-2:]
    sort = "quantized " * name.endswith("_q") + "depthwise " * name.startswith("depthwise")
    return (
        f"Adds to its output the {notation.count('(')}-D {sort}convolution of an image laid out as "
        f"{image} with a filter laid out as {kernel}."
    )


def _permutations(op: Op) -> list[list[int]]:
    """The loops that index each operand of a contraction with maps of its own."""
    maps = maps_in(op.attrs["indexing_maps"])
    require(len(maps) == 3, f"takes 3 indexing maps, not {len(maps)}")
    for index, affine_map in enumerate(maps):
        is_plain = affine_map.is_projected_permutation()
        require(is_plain, f"the results of indexing map #{index} must be distinct dims")
    return [affine_map.dim_positions() or [] for affine_map in maps]


def _matmul_check(notation: str) -> Callable[[Op], None]:
    loops, *usual = notation.replace(":", "").split()
    # The orders that an operand may have; a left-out dimension is broadcast.
    allowed = [["mk", "km", "k"], ["kn", "nk", "k"], None]
    if "b" in loops:
        allowed = [["bmk", "bkm", "bk", "mk", "k"], ["bkn", "bnk", "bk", "kn", "k"], usual[2:]]

    def check(op: Op) -> None:
        if "indexing_maps" not in op.attrs:
            return
        for index, (dims, orders) in enumerate(zip(_permutations(op), allowed, strict=True)):
            order = "".join(loops[dim : dim + 1] or "?" for dim in dims)
            if orders and order not in orders:
                shown = (", ".join(f"d{loops.index(c)}" for c in letters) for letters in orders)
                raise Invalid(f"indexing map #{index} must give ({') or ('.join(shown)})")

    return check


def _define_matmul(name: str, notation: str, product: str) -> None:
    def nest(op: Op) -> Nest:
        maps, iterators = read_nest(notation)
        given = op.attrs.get("indexing_maps")
        return maps if given is None else maps_in(given), iterators

    NOTATIONS[name] = notation
    define_implied(
        name,
        f"Adds to its output {product}; `indexing_maps` may transpose or broadcast the inputs.",
        2,
        nest,
        "product",
        _matmul_check(notation),
        attrs={"indexing_maps": kinds.optional(MAPS), "cast": CAST},
        parse=parse_with_maps,
        print=lambda out, op: print_with_maps(out, op, read_nest(notation)[0]),
    )


def _contract_nest(op: Op) -> Nest:
    maps = maps_in(op.attrs["indexing_maps"])
    kept = maps[-1].dim_positions() or ()
    return maps, tuple(PARALLEL if dim in kept else REDUCTION for dim in range(maps[-1].num_dims))


def _check_contract(op: Op) -> None:
    lhs, rhs, output = map(set, _permutations(op))
    for dim in sorted((lhs ^ rhs) - output):
        raise Invalid(f"d{dim} indexes one input alone, so it is neither contracted nor parallel")
    require((lhs & rhs) - output, "needs a dim that indexes both inputs and not the output")


for _name, (_notation, _product) in MATMULS.items():
    _define_matmul(_name, _notation, _product)
for _name, (_notation, _product) in _CONTRACTIONS.items():
    _define_fixed(_name, f"Adds to its output {_product}.", _notation)
for _name, _notation in _PLAIN_CONVOLUTIONS.items():
    _summary = f"Adds to its output a {_notation.count('(')}-D convolution with no channels."
    _define_fixed(_name, _summary, _notation)
for _name, _notation in _CONVOLUTIONS.items():
    _summary = _convolution_summary(_name, _notation)
    _define_fixed(_name, _summary, _notation, windows=_notation.count("("))
for _layout, (_notation, _sorts) in _POOLINGS.items():
    for _sort in _sorts.split():
        _function, _noun = _POOLING_FUNCTIONS[_sort]
        _define_fixed(
            f"pooling_{_layout}_{_sort}",
            f"Folds into its output the {_noun} of each window of an image laid out as "
            f"{_layout.upper()}; the second input gives only the window's shape.",
            _notation,
            f"pool:{_function}",
            _notation.count("("),
        )
define_implied(
    "contract",
    "Adds to its output the products of two inputs, summed over the dims that the output lacks.",
    2,
    _contract_nest,
    "product",
    _check_contract,
    attrs={"indexing_maps": MAPS, "cast": CAST},
    parse=parse_with_maps,
    print=lambda out, op: print_with_maps(out, op, ()),
)
