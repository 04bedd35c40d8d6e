"""Random nests of every kind of control flow, around masks, scratch buffers and zero sizes.

Each step takes the name of a running checksum, and gives that of the next.
"""

import random

ROW, LANES = "tensor<16xi32>", "vector<4xi32>"
PASSES = [
    "cse", "licm", "canonicalize", "peel", "hoist-index-math", "eliminate-empty-tensors",
    "tile{sizes=2}", "tile{sizes=3},pad", "tile{sizes=2},pad,hoist-pad",
]  # fmt: skip


class Function:
    def __init__(self, seed):
        self.rng, self.lines, self.count = random.Random(seed), [], 0
        self.name, self.is_branching = f"@case{seed}", False
        self.emit(f"func.func {self.name}(%row: {ROW}, %n: index, %start: i32) -> i32 {{")
        for number in range(5):
            self.emit(f"%c{number} = arith.constant {number} : index")
        self.emit(f"%lanes = arith.constant dense<[3, 5, 7, 11]> : {LANES}")
        self.emit("%prime = arith.constant 31 : i32")
        total = self.steps("%start", "%n", depth=2)
        if self.rng.random() < 0.5:
            total = self.branching_loop(total)
        self.emit(f"return {total} : i32\n}}")
        self.text = "\n".join(self.lines) + "\n"

    def emit(self, line):
        self.lines.append(line)

    def fresh(self):
        self.count += 1
        return f"%v{self.count}"

    def value(self, text):
        self.emit(f"{(name := self.fresh())} = {text}")
        return name

    def mix(self, total, value):
        scaled = self.value(f"arith.muli {total}, %prime : i32")
        return self.value(f"arith.addi {scaled}, {value} : i32")

    def steps(self, total, index, depth):
        leaves = [self.scratch, self.late_slice, self.late_read, self.masked, self.swapped_buffers]
        nests = [self.counted_loop, self.while_loop, self.choice] * depth
        for step in self.rng.choices(leaves + nests, k=2):
            total = step(total, index, depth - 1) if step in nests else step(total, index)
        return total

    def size(self, index):
        """At most 4, and often 0: always, or only at some steps."""
        choices = [
            f"arith.remui {index}, %c1 : index",
            f"arith.remui {index}, %c4 : index",
            f"arith.andi {index}, %c3 : index",
            f"arith.minui {index}, %c0 : index",
            f"affine.min affine_map<(d) -> (d, {self.rng.choice([0, 2, 4])})>({index})",
        ]
        return self.value(self.rng.choice(choices))

    def trips(self):
        return self.rng.choice(["%c0", "%c2", "%c3", "%n", "%n"])

    def sum_of(self, total, load, size):
        """`load` reads the element at `{}`."""
        result, at, acc = self.fresh(), self.fresh(), self.fresh()
        self.emit(
            f"{result} = scf.for {at} = %c0 to {size} step %c1 iter_args({acc} = {total}) -> i32 {{"
        )
        self.emit(f"scf.yield {self.mix(acc, self.value(load.format(at)))} : i32\n}}")
        return result

    # Control flow

    def counted_loop(self, total, index, depth):
        result, at, acc, end = self.fresh(), self.fresh(), self.fresh(), self.trips()
        step = self.rng.choice(["%c1", "%c2"])
        self.emit(
            f"{result} = scf.for {at} = %c0 to {end} step {step} iter_args({acc} = {total}) -> i32 {{"
        )
        # It is the same at each step, and traps if a loop that never runs lets it out.
        share = self.value(f"arith.divui %c4, {end} : index")
        mixed = self.mix(acc, self.value(f"arith.index_cast {share} : index to i32"))
        self.emit(f"scf.yield {self.steps(mixed, at, depth)} : i32\n}}")
        return result

    def while_loop(self, total, index, depth):
        result, i, a, at, acc = (self.fresh() for _ in range(5))
        self.emit(
            f"{result}:2 = scf.while ({i} = %c0, {a} = {total}) : (index, i32) -> (index, i32) {{"
        )
        tested = self.steps(a, i, 0) if self.rng.random() < 0.3 else a
        go = self.value(f"arith.cmpi ult, {i}, {self.trips()} : index")
        self.emit(f"scf.condition({go}) {i}, {tested} : index, i32\n}} do {{")
        self.emit(f"^bb0({at}: index, {acc}: i32):")
        following = self.value(f"arith.addi {at}, %c1 : index")
        self.emit(f"scf.yield {following}, {self.steps(acc, at, depth)} : index, i32\n}}")
        return f"{result}#1"

    def choice(self, total, index, depth):
        go = self.value(f"arith.cmpi ugt, {index}, {self.trips()} : index")
        self.emit(f"{(result := self.fresh())} = scf.if {go} -> i32 {{")
        self.emit(f"scf.yield {self.steps(total, index, depth)} : i32\n}} else {{")
        self.emit(f"scf.yield {total} : i32\n}}")
        return result

    def branching_loop(self, total):
        at, acc, self.is_branching = self.fresh(), self.fresh(), True
        self.emit(f"cf.br ^head(%c0, {total} : index, i32)\n^head({at}: index, {acc}: i32):")
        go = self.value(f"arith.cmpi ult, {at}, {self.trips()} : index")
        self.emit(f"cf.cond_br {go}, ^body, ^done\n^body:")
        following = self.value(f"arith.addi {at}, %c1 : index")
        self.emit(f"cf.br ^head({following}, {self.steps(acc, at, 1)} : index, i32)\n^done:")
        return acc

    # Work

    def scratch(self, total, index):
        size, is_on_heap = self.size(index), self.rng.random() < 0.3
        shape = self.rng.choice(["?", "?", "?x2", "2x?"])
        type_, at = f"memref<{shape}xi32>", shape.replace("?", "{}").replace("2", "%c1")
        buffer = self.value(f"memref.{'alloc' if is_on_heap else 'alloca'}({size}) : {type_}")
        self.emit(f"linalg.fill ins({total} : i32) outs({buffer} : {type_})")
        total = self.sum_of(total, f"memref.load {buffer}[{at.replace('x', ', ')}] : {type_}", size)
        self.emit(f"memref.dealloc {buffer} : {type_}" * is_on_heap)
        return total

    def swapped_buffers(self, total, index):
        """A `while` hands on one of two heap buffers, and both are freed through its results."""
        type_ = f"memref<{self.rng.choice([1, 4])}xi32>"
        pair = f"{type_}, {type_}"
        one, other = (self.value(f"memref.alloc() : {type_}") for _ in range(2))
        self.emit(f"linalg.fill ins({total} : i32) outs({one} : {type_})")
        self.emit(f"linalg.fill ins(%prime : i32) outs({other} : {type_})")
        result, i, a, b = (self.fresh() for _ in range(4))
        self.emit(
            f"{result}:3 = scf.while ({i} = %c0, {a} = {one}, {b} = {other}) : (index, {pair}) -> (index, {pair}) {{"
        )
        go = self.value(f"arith.cmpi ult, {i}, {index} : index")
        self.emit(f"scf.condition({go}) {i}, {a}, {b} : index, {pair}\n}} do {{")
        self.emit(f"^bb0({i}: index, {a}: {type_}, {b}: {type_}):")
        following = self.value(f"arith.addi {i}, %c1 : index")
        self.emit(f"scf.yield {following}, {b}, {a} : index, {pair}\n}}")
        total = self.mix(total, self.value(f"memref.load {result}#1[%c0] : {type_}"))
        self.emit(f"memref.dealloc {result}#1 : {type_}\nmemref.dealloc {result}#2 : {type_}")
        return total

    def own_row(self, total):
        # One-shot bufferization misses that a loop of branches reads a tensor again.
        row = self.value(f"tensor.splat {total} : {ROW}") if self.is_branching else "%row"
        return self.value(f"tensor.insert {total} into {row}[%c2] : {ROW}")

    def late_slice(self, total, index):
        row, size = self.own_row(total), self.rng.choice([0, 1, 3, None, None])
        length = self.size(index) if size is None else size
        part = f"tensor<{'?' if size is None else size}xi32>"
        empty = self.value(f"tensor.empty({length if size is None else ''}) : {part}")
        filled = self.value(f"linalg.fill ins({total} : i32) outs({empty} : {part}) -> {part}")
        offset = self.size(index)
        window = f"[{offset}] [{length}] [1] : {part} into {ROW}"
        whole = self.value(f"tensor.insert_slice {filled} into {row}{window}")
        return self.sum_of(total, f"tensor.extract {whole}[{{}}] : {ROW}", "%c4")

    def late_read(self, total, index):
        row = self.own_row(total)
        updated = self.value(f"tensor.insert %prime into {row}[{self.size(index)}] : {ROW}")
        for source in row, updated:
            read = self.value(f"tensor.extract {source}[{self.size(index)}] : {ROW}")
            total = self.mix(total, read)
        return total

    def masked(self, total, index):
        """The same ops with a mask and without, in either order."""
        mask = self.value(f"vector.create_mask {self.size(index)} : vector<4xi1>")
        row = self.own_row(total)
        reduction = f"vector.reduction <add>, %lanes : {LANES} into i32"
        read = f"vector.transfer_read {row}[%c1], %prime {{in_bounds = [true]}} : {ROW}, {LANES}"
        for op, type_ in (reduction, "i32"), (read, LANES):
            twins = [op, f"vector.mask {mask} {{ {op} }} : vector<4xi1> -> {type_}"]
            for result in map(self.value, self.rng.sample(twins, 2)):
                if type_ == LANES:
                    result = self.value(f"vector.extract {result}[1] : i32 from {LANES}")
                total = self.mix(total, result)
        return total


def program(seeds):
    """It prints each function's checksum for several trip counts, of which one is 0."""
    functions = [Function(seed) for seed in seeds]
    lines = ["func.func @main() {", "%start = arith.constant 1 : i32"]
    lines += [f"%row = arith.constant dense<{list(range(16))}> : {ROW}"]
    for trips in 0, 1, 5:
        lines += [f"%n{trips} = arith.constant {trips} : index"]
        for each in functions:
            result = f"%{each.name[1:]}_{trips}"
            call = f"call {each.name}(%row, %n{trips}, %start) : ({ROW}, index, i32) -> i32"
            lines += [f"{result} = {call}", f"vector.print {result} : i32"]
    return "".join(each.text for each in functions) + "\n".join([*lines, "return", "}", ""])


def pipeline(rng):
    last = rng.choice(["", "", ",bufferize", ",bufferize,promote-to-stack,cse,licm"])
    return ",".join(rng.sample(PASSES, 4)) + last
