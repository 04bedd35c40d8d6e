"""Random programs of linalg kernels that print every bit of their results."""

import itertools

_BODIES = {
    "matmul": ("ik,kj->ij", "%p = arith.mulf %a0, %a1 : f32\n%y = arith.addf %o, %p : f32"),
    "row_max": ("ik->i", "%y = arith.maximumf %o, %a0 : f32"),
    "column_product": ("ki->i", "%y = arith.mulf %a0, %o : f32"),
    "total": ("kl->", "%y = arith.addf %o, %a0 : f32"),
    "decay": ("ik->i", "%p = arith.mulf %o, %half : f32\n%y = arith.addf %p, %a0 : f32"),
    "biased_sum": ("ik,i->i", "%p = arith.addf %a0, %a1 : f32\n%y = arith.addf %o, %p : f32"),
    "swap": ("ji,j->ij", "%y = arith.subf %a0, %a1 : f32"),
    "cube": ("ijm->mij", "%y = arith.negf %a0 : f32"),
    "ramp": (
        "ij->ij",
        "%i = linalg.index 0 : index\n%j = linalg.index 1 : index\n%n = arith.muli %i, %j : index\n"
        "%w = arith.index_cast %n : index to i32\n%f = arith.sitofp %w : i32 to f32\n%y = arith.addf %f, %a0 : f32",
    ),
}
_NAMED = {
    "linalg.matmul": "ik,kj->ij",
    "linalg.batch_matmul": "mik,mkj->mij",
    "linalg.matvec": "ik,k->i",
    "linalg.add": "ij,ij->ij",
    "linalg.copy": "ij->ij",
}
KINDS = [*_BODIES, *_NAMED, "convolution", "pool", "transpose", "chain"]


def _type(shape):
    return f"tensor<{''.join(f'{n}x' for n in shape)}f32>"


def _generic(spec, body, types):
    operands = spec.replace("->", ",").split(",")
    loops = sorted(set("".join(operands)))
    maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(o)})>" for o in operands]
    kinds = ['"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops]
    arguments = ", ".join([*(f"%a{i}: f32" for i in range(len(operands) - 1)), "%o: f32"])
    return (
        f"%half = arith.constant 0.5 : f32\n%r = linalg.generic {{indexing_maps = [{', '.join(maps)}], "
        f"iterator_types = [{', '.join(kinds)}]}} {_operands(types)} {{\n^bb0({arguments}):\n{body}\n"
        f"linalg.yield %y : f32\n}} -> {types[-1]}"
    )


def _operands(types):
    inputs = ", ".join(f"%t{i}" for i in range(len(types) - 1))
    return f"ins({inputs} : {', '.join(types[:-1])}) outs(%t{len(types) - 1} : {types[-1]})"


def _kernel(kind, rng):
    """The shapes of the arguments, their types, and a body that defines %r."""
    sizes = {letter: rng.randint(1, 9) for letter in "ijklm"}
    hidden = {letter for letter in sizes if rng.random() < 0.5}
    if kind in ("convolution", "pool"):
        i, j, k, m = (sizes[letter] for letter in "ijkm")
        stride, dilation = rng.randint(1, 2), rng.randint(1, 2)
        width = (i - 1) * stride + (k - 1) * dilation + 1
        shapes = [(2, width, j), (k, j, m), (2, i, m)]
        if kind == "pool":
            shapes[1:] = [(k,), (2, i, j)]
        types = [_type(["?"] * len(s) if "i" in hidden else s) for s in shapes]
        name = "conv_1d_nwc_wcf" if kind == "convolution" else "pooling_nwc_sum"
        steps = f"{{strides = dense<{stride}> : tensor<1xi64>, dilations = dense<{dilation}> : tensor<1xi64>}}"
        return shapes, types, f"%r = linalg.{name} {steps} {_operands(types)} -> {types[-1]}"
    spec = (
        _NAMED.get(kind) or _BODIES.get(kind, ("ij->ji" if kind == "transpose" else "ij->ij",))[0]
    )
    operands = spec.replace("->", ",").split(",")
    shapes = [tuple(sizes[letter] for letter in o) for o in operands]
    types = [_type("?" if letter in hidden else sizes[letter] for letter in o) for o in operands]
    if kind in _BODIES:
        return shapes, types, _generic(*_BODIES[kind], types)
    if kind == "transpose":
        return shapes, types, f"%r = linalg.transpose {_operands(types)} permutation = [1, 0]"
    if kind == "chain":
        return shapes, types, _chain(types[0], [letter in hidden for letter in "ij"])
    return shapes, types, f"%r = {kind} {_operands(types)} -> {types[-1]}"


def _chain(type_, dynamic):
    """Two ops through one empty, the second of which is then inserted."""
    lines = [
        f"%c{d} = arith.constant {d} : index\n%d{d} = tensor.dim %t0, %c{d} : {type_}"
        for d in (0, 1)
    ]
    sizes = [f"%d{d}" if dynamic[d] else n for d, n in enumerate(type_[7:].split("x")[:2])]
    lines += [
        f"%e = tensor.empty({', '.join(s for s in sizes if '%' in s)}) : {type_}",
        f"%a = linalg.mul ins(%t0, %t0 : {type_}, {type_}) outs(%e : {type_}) -> {type_}",
        f"%b = linalg.add ins(%a, %t1 : {type_}, {type_}) outs(%e : {type_}) -> {type_}",
        "%at = arith.subi %d0, %d0 : index",
        f"%r = tensor.insert_slice %b into %t1[%at, 0] [{', '.join(sizes)}] [1, 1] : {type_} into {type_}",
    ]
    return "\n".join(lines)


def _constant(shape, rng):
    if not shape:
        return rng.choice(["-0.0", "0.0"]) if rng.random() < 0.2 else f"{rng.uniform(-3, 3):.5f}"
    return f"[{', '.join(_constant(shape[1:], rng) for _ in range(shape[0]))}]"


def _show(rank):
    type_, dims = _type("?" * rank), range(rank)
    lines = [f"func.func @show{rank}(%t: {type_}) {{"]
    lines += [f"%c{d} = arith.constant {d} : index" for d in range(3)]
    lines += [f"%n{d} = tensor.dim %t, %c{d} : {type_}" for d in dims]
    lines += [f"scf.for %i{d} = %c0 to %n{d} step %c1 {{" for d in dims]
    lines += [f"%x = tensor.extract %t[{', '.join(f'%i{d}' for d in dims)}] : {type_}"]
    lines += ["%bits = arith.bitcast %x : f32 to i32", "vector.print %bits : i32"]
    return "\n".join([*lines, *"}" * rank, "return", "}"])


def program(rng, kinds):
    functions, main, names = [_show(rank) for rank in range(4)], [], itertools.count()
    for number, kind in enumerate(kinds):
        shapes, types, body = _kernel(kind, rng)
        signature = ", ".join(f"%t{i}: {type_}" for i, type_ in enumerate(types))
        functions.append(
            f"func.func @k{number}({signature}) -> {types[-1]} {{\n{body}\nreturn %r : {types[-1]}\n}}"
        )
        arguments = []
        for shape, type_ in zip(shapes, types, strict=True):
            n = next(names)
            main.append(f"%s{n} = arith.constant dense<{_constant(shape, rng)}> : {_type(shape)}")
            main.append(f"%v{n} = tensor.cast %s{n} : {_type(shape)} to {type_}")
            arguments.append(f"%v{n}")
        rank = len(shapes[-1])
        main += [
            f"%r{number} = call @k{number}({', '.join(arguments)}) : ({', '.join(types)}) -> {types[-1]}",
            f"%w{number} = tensor.cast %r{number} : {types[-1]} to {_type('?' * rank)}",
            f"call @show{rank}(%w{number}) : ({_type('?' * rank)}) -> ()",
        ]
    return "\n".join([*functions, "func.func @main() {", *main, "return", "}", ""])


def pipeline(rng):
    def tile():
        return f"tile{{sizes={','.join(str(rng.choice([0, 1, 2, 3, 4, 4])) for _ in range(5))}}}"

    others = [
        "peel", "peel{keep-bounds}", "pad", "pad,hoist-pad", "pad,hoist-pad{loops=2}",
        "pad,hoist-pad{loops=3}", "cse", "licm", "canonicalize", "canonicalize",
        "hoist-index-math", "eliminate-empty-tensors", tile(),
    ]  # fmt: skip
    return ",".join([tile(), *rng.sample(others, rng.randint(1, 5))])
