"""Seeded programs that compute parts in various destinations, and insert them into a whole."""

import random

PART, WHOLE = "tensor<4xi32>", "tensor<16xi32>"
ARGUMENTS = (
    f"%whole: {WHOLE}, %a: {PART}, %fixed: {PART} {{bufferization.writable = false}}, "
    f"%spare: {PART}, %x: i32, %at: index, %log: memref<2xindex>"
)
_SAME = "affine_map<(d0) -> (d0)>"


class Program:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.lines, self.count, self.shared = [], 0, None
        self.peeked = "%x"
        shape = rng.choice([self.in_a_row, self.in_a_row, self.in_a_loop, self.in_threads])
        result = shape()
        body = "".join(f"  {line}\n" for line in self.lines)
        self.text = (
            f"func.func @f{seed}({ARGUMENTS}) -> ({WHOLE}, i32) {{\n{body}"
            f"  return {result}, {self.peeked} : {WHOLE}, i32\n}}\n"
        )

    def add(self, statement):
        self.count += 1
        self.lines.append(f"%v{self.count} = {statement}")
        return f"%v{self.count}"

    def destination(self, whole, at):
        kind = self.rng.choice(
            ["empty", "empty", "shared", "fixed", "spare", "alloc", "table", "initial", "slice"]
        )
        if kind == "shared":
            self.shared = self.shared or self.add(f"tensor.empty() : {PART}")
            return self.shared, False
        if kind in ("fixed", "spare"):
            return f"%{kind}", True
        if kind in ("empty", "alloc"):
            name = "tensor.empty" if kind == "empty" else "bufferization.alloc_tensor"
            return self.add(f"{name}() : {PART}"), False
        if kind == "table":
            return self.add(f"arith.constant dense<[1, 2, 3, 4]> : {PART}"), True
        source = "%whole" if kind == "initial" else whole
        return self.add(f"tensor.extract_slice {source}[{at}] [4] [1] : {WHOLE} to {PART}"), True

    def mapped(self, source, into, operand="%x"):
        return self.add(
            f'linalg.generic {{indexing_maps = [{_SAME}, {_SAME}], iterator_types = ["parallel"]}} '
            f"ins({source} : {PART}) outs({into} : {PART}) {{\n  ^bb0(%in: i32, %out: i32):\n"
            f"    %sum = arith.addi %in, {operand} : i32\n    linalg.yield %sum : i32\n  }} -> {PART}"
        )

    def part(self, whole, at):
        into, is_defined = self.destination(whole, at)
        if self.rng.random() < 0.4:
            value = self.add(f"linalg.fill ins(%x : i32) outs({into} : {PART}) -> {PART}")
        else:
            value = self.mapped(
                "%a", into, "%out" if is_defined and self.rng.random() < 0.5 else "%x"
            )
        if self.rng.random() < 0.3:
            value = self.mapped("%a", value, "%out")
        if self.rng.random() < 0.35:
            value = self.mapped(value, self.destination(whole, at)[0])
        return value

    def offset(self, plain):
        kind = self.rng.random()
        if kind < 0.7:
            return plain
        if kind < 0.85:
            return self.add("arith.addi %at, %at : index")
        self.lines.append("memref.store %at, %log[%at] : memref<2xindex>")
        return self.add("memref.load %log[%at] : memref<2xindex>")

    def insert(self, part, whole, at):
        return self.add(
            f"tensor.insert_slice {part} into {whole}[{at}] [4] [1] : {PART} into {WHOLE}"
        )

    def in_a_row(self):
        whole, offsets = "%whole", self.rng.sample(["0", "4", "8", "12"], self.rng.randint(1, 3))
        early = [self.part(whole, at) for at in offsets] if self.rng.random() < 0.5 else None
        for position, at in enumerate(offsets):
            part = early[position] if early else self.part(whole, at)
            if self.rng.random() < 0.15:
                self.peeked = self.add(f"tensor.extract {whole}[%at] : {WHOLE}")
            whole = self.insert(part, whole, self.offset(at))
        return whole

    def in_a_loop(self):
        low, high, step = (self.add(f"arith.constant {n} : index") for n in (0, 16, 4))
        result = self.add(
            f"scf.for %i = {low} to {high} step {step} iter_args(%acc = %whole) -> {WHOLE} {{"
        )
        self.lines.append(
            f"scf.yield {self.insert(self.part('%acc', '%i'), '%acc', '%i')} : {WHOLE}"
        )
        self.lines.append("}")
        return result

    def in_threads(self):
        result = self.add(
            f"scf.forall (%i) = (0) to (16) step (4) shared_outs(%acc = %whole) -> {WHOLE} {{"
        )
        part = self.part("%acc", "%i")
        insert = f"tensor.parallel_insert_slice {part} into %acc[%i] [4] [1] : {PART} into {WHOLE}"
        self.lines += ["scf.forall.in_parallel {", insert, "}", "}"]
        return result
