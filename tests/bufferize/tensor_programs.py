"""Random programs on tensors that reuse their values in every way that could clash."""

import random

SMALL, LARGE, SQUARE, OPEN = (f"tensor<{shape}xi32>" for shape in ("2", "4", "2x2", "?"))
TYPES = [SMALL, LARGE, LARGE, LARGE, SQUARE]
MAPS = {"same": "(d0) -> (d0)", "reversed": "(d0) -> (3 - d0)"}


class Body:
    """One block. `values` holds what is in scope, by type."""

    def __init__(self, program, values, depth):
        self.program, self.random, self.depth = program, program.random, depth
        self.values = {type_: list(names) for type_, names in values.items()}
        self.lines = []

    def pick(self, type_):
        names = self.values[type_]
        return self.random.choice(names[-2:] if self.random.random() < 0.6 else names)

    def define(self, type_, text, visible=True):
        name = self.program.fresh()
        self.lines.append(f"{name} = {text}")
        if visible:
            self.values.setdefault(type_, []).append(name)
        return name

    def define_all(self, types, text):
        name = self.program.fresh()
        self.lines.append(f"{name}:{len(types)} = {text}")
        for position, type_ in enumerate(types):
            self.values[type_].append(f"{name}#{position}")

    def nested(self, arguments=()):
        inner = Body(self.program, self.values, self.depth + 1)
        for name, type_ in arguments:
            inner.values[type_].append(name)
        return inner

    def grow(self, count):
        simple = [getattr(self, name) for name in dir(self) if name.startswith("op_")]
        nesting = [getattr(self, name) for name in dir(self) if name.startswith("region_")]
        if self.program.unlowered:
            simple.append(self.elementwise)
            nesting.append(self.affine_for)
        for _ in range(count):
            nests = self.depth < 2 and self.random.random() < 0.22
            self.random.choice(nesting if nests else simple)()
        return self

    def ending(self, terminator, types, values=None):
        values = values or [self.pick(type_) for type_ in types]
        return "\n".join([*self.lines, f"{terminator} {', '.join(values)} : {', '.join(types)}"])

    def some_types(self):
        return self.random.choices([*TYPES, "i32"], k=self.random.randint(1, 3))

    def empty(self, type_):
        """Undefined contents, which are only ever overwritten."""
        if f"empty {type_}" in self.values and self.random.random() < 0.5:
            return self.pick(f"empty {type_}")
        return self.define(f"empty {type_}", f"tensor.empty() : {type_}")

    def destination(self, type_):
        return self.empty(type_) if self.random.random() < 0.3 else self.pick(type_)

    def op_insert(self):
        type_ = self.random.choice([SMALL, LARGE])
        at = f"{self.pick(type_)}[{self.pick('index')}]"
        self.define(type_, f"tensor.insert {self.pick('i32')} into {at} : {type_}")

    def op_extract(self):
        type_ = self.random.choice([SMALL, LARGE])
        got = self.define(
            "i32", f"tensor.extract {self.pick(type_)}[{self.pick('index')}] : {type_}"
        )
        self.define("i32", f"arith.addi {got}, {self.pick('i32')} : i32")

    def op_fill(self):
        type_ = self.random.choice(TYPES)
        operands = f"ins({self.pick('i32')} : i32) outs({self.destination(type_)} : {type_})"
        self.define(type_, f"linalg.fill {operands} -> {type_}")

    def op_add(self):
        type_ = self.random.choice(TYPES)
        inputs = f"ins({self.pick(type_)}, {self.pick(type_)} : {type_}, {type_})"
        self.define(
            type_, f"linalg.add {inputs} outs({self.destination(type_)} : {type_}) -> {type_}"
        )

    def op_copy(self):
        type_ = self.random.choice(TYPES)
        operands = f"ins({self.pick(type_)} : {type_}) outs({self.destination(type_)} : {type_})"
        self.define(type_, f"linalg.copy {operands} -> {type_}")

    def elementwise(self):
        type_ = self.random.choice(TYPES)
        self.define(type_, f"arith.addi {self.pick(type_)}, {self.pick(type_)} : {type_}")

    def op_accumulate(self):
        maps = f"affine_map<{self.random.choice(list(MAPS.values()))}>, affine_map<{MAPS['same']}>"
        a, b, total = (self.program.fresh() for _ in range(3))
        self.define(
            LARGE,
            f'linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}} '
            f"ins({self.pick(LARGE)} : {LARGE}) outs({self.pick(LARGE)} : {LARGE}) {{\n"
            f"^bb0({a}: i32, {b}: i32):\n{total} = arith.subi {a}, {b} : i32\n"
            f"linalg.yield {total} : i32\n}} -> {LARGE}",
        )

    def op_transpose(self):
        operands = (
            f"ins({self.pick(SQUARE)} : {SQUARE}) outs({self.destination(SQUARE)} : {SQUARE})"
        )
        self.define(SQUARE, f"linalg.transpose {operands} permutation = [1, 0]")

    def window(self):
        return f"[{self.random.choice(['0', '2', self.pick('index')])}] [2] [1]"

    def op_extract_slice(self, source=None, window=None):
        taken = f"{source or self.pick(LARGE)}{window or self.window()}"
        return self.define(SMALL, f"tensor.extract_slice {taken} : {LARGE} to {SMALL}")

    def op_insert_slice(self, dest=None, window=None):
        into = f"{dest or self.pick(LARGE)}{window or self.window()}"
        self.define(
            LARGE, f"tensor.insert_slice {self.pick(SMALL)} into {into} : {SMALL} into {LARGE}"
        )

    def op_update_slice(self):
        whole, window = self.pick(LARGE), self.window()
        part = self.op_extract_slice(whole, window)
        self.define(SMALL, f"tensor.insert {self.pick('i32')} into {part}[%c1] : {SMALL}")
        self.grow(self.random.randint(0, 1))
        self.op_insert_slice(whole, window)

    def op_reshape(self):
        if self.random.random() < 0.5:
            shape = f"[[0, 1]] output_shape [2, 2] : {LARGE} into {SQUARE}"
            self.define(SQUARE, f"tensor.expand_shape {self.pick(LARGE)} {shape}")
        else:
            shape = f"[[0, 1]] : {SQUARE} into {LARGE}"
            self.define(LARGE, f"tensor.collapse_shape {self.pick(SQUARE)} {shape}")

    def op_cast(self):
        erased = self.define(OPEN, f"tensor.cast {self.pick(LARGE)} : {LARGE} to {OPEN}")
        self.define(LARGE, f"tensor.cast {erased} : {OPEN} to {LARGE}")

    def op_select(self):
        type_ = self.random.choice(TYPES)
        choices = f"{self.pick(type_)}, {self.pick(type_)}"
        self.define(type_, f"arith.select {self.pick('i1')}, {choices} : {type_}")

    def op_make(self):
        small, number, unused = self.pick(SMALL), self.pick("i32"), self.program.fresh()
        self.define(LARGE, self.random.choice([
            f"arith.constant dense<[9, 8, 7, {self.random.randint(0, 9)}]> : {LARGE}",
            f"tensor.concat dim(0) {small}, {self.pick(SMALL)} : ({SMALL}, {SMALL}) -> {LARGE}",
            f"tensor.splat {number} : {LARGE}",
            f"tensor.pad {small} low[1] high[1] {{\n^bb0({unused}: index):\n"
            f"tensor.yield {number} : i32\n}} : {SMALL} to {LARGE}",
        ]))  # fmt: skip

    def op_transfer(self):
        source = f"{self.pick(LARGE)}[{self.pick('index')}], %k"
        lanes = self.define("vector", f"vector.transfer_read {source} : {LARGE}, vector<2xi32>")
        type_ = self.random.choice([SMALL, LARGE])
        self.define(
            type_,
            f"vector.transfer_write {lanes}, {self.pick(type_)}[%c0] : vector<2xi32>, {type_}",
        )

    def op_call(self):
        if self.program.callees:
            name, inputs, results = self.random.choice(self.program.callees)
            signature = f"({', '.join(inputs)}) -> ({', '.join(results)})"
            self.define_all(
                results, f"func.call {name}({', '.join(map(self.pick, inputs))}) : {signature}"
            )

    def branch(self, types):
        return self.nested().grow(self.random.randint(0, 3)).ending("scf.yield", types)

    def region_if(self):
        types = self.some_types()
        head = f"scf.if {self.pick('i1')} -> ({', '.join(types)})"
        self.define_all(
            types, f"{head} {{\n{self.branch(types)}\n}} else {{\n{self.branch(types)}\n}}"
        )

    def region_switch(self):
        types = self.some_types()
        head = f"scf.index_switch {self.pick('index')} -> {', '.join(types)}"
        cases = f"case 0 {{\n{self.branch(types)}\n}}\ndefault {{\n{self.branch(types)}\n}}"
        self.define_all(types, f"{head}\n{cases}")

    def region_execute(self):
        types = self.some_types()
        self.define_all(
            types, f"scf.execute_region -> ({', '.join(types)}) {{\n{self.branch(types)}\n}}"
        )

    def carried(self, types):
        arguments = [(self.program.fresh(), type_) for type_ in types]
        return arguments, ", ".join(f"{name} = {self.pick(type_)}" for name, type_ in arguments)

    def region_for(self):
        types, variable = self.some_types(), self.program.fresh()
        arguments, inits = self.carried(types)
        body = self.nested([(variable, "index"), *arguments]).grow(self.random.randint(1, 4))
        limit = self.random.choice(["%c2", "%c2", self.pick("index")])
        head = f"scf.for {variable} = %c0 to {limit} step %c1 iter_args({inits}) -> ({', '.join(types)})"
        self.define_all(types, f"{head} {{\n{body.ending('scf.yield', types)}\n}}")

    def affine_for(self):
        types, variable = self.some_types(), self.program.fresh()
        arguments, inits = self.carried(types)
        body = self.nested([(variable, "index"), *arguments]).grow(self.random.randint(1, 4))
        head = f"affine.for {variable} = 0 to 2 iter_args({inits}) -> ({', '.join(types)})"
        self.define_all(types, f"{head} {{\n{body.ending('affine.yield', types)}\n}}")

    def region_while(self):
        types = self.some_types()
        arguments, inits = self.carried(types)
        count, going, again, following = (self.program.fresh() for _ in range(4))
        before = self.nested(arguments).grow(self.random.randint(0, 2))
        before.lines.append(f"{going} = arith.cmpi ult, {count}, %c2 : index")
        later = [(self.program.fresh(), type_) for type_ in types]
        after = self.nested(later).grow(self.random.randint(0, 3))
        after.lines.append(f"{following} = arith.addi {again}, %c1 : index")
        every = [*types, "index"]
        listed, name = ", ".join(every), self.program.fresh()
        condition = before.ending(
            f"scf.condition({going})", every, [*map(before.pick, types), count]
        )
        label = ", ".join(f"{n}: {type_}" for n, type_ in [*later, (again, "index")])
        self.lines.append(
            f"{name}:{len(every)} = scf.while ({inits}, {count} = %c0) : ({listed}) -> ({listed}) {{\n"
            f"{condition}\n}} do {{\n^bb0({label}):\n"
            f"{after.ending('scf.yield', every, [*map(after.pick, types), following])}\n}}"
        )
        for position, type_ in enumerate(types):
            self.values[type_].append(f"{name}#{position}")

    def region_forall(self):
        thread, shared = self.program.fresh(), self.program.fresh()
        body = self.nested([(thread, "index")])
        offset = body.define("offset", f"affine.apply affine_map<(d0) -> (d0 * 2)>({thread})")
        window = f"[{offset}] [2] [1]"
        body.op_extract_slice(shared, window)
        body.grow(self.random.randint(0, 3))
        put = f"{body.pick(SMALL)} into {shared}{window} : {SMALL} into {LARGE}"
        body.lines.append(f"scf.forall.in_parallel {{\ntensor.parallel_insert_slice {put}\n}}")
        head = f"scf.forall ({thread}) in (2) shared_outs({shared} = {self.pick(LARGE)}) -> {LARGE}"
        self.define(LARGE, head + " {\n" + "\n".join(body.lines) + "\n}")

    def blocks(self, shape):
        """A diamond of blocks, or a cycle; only at the top of a function."""
        left, right, join = (self.program.fresh("^b") for _ in range(3))
        merged, count = self.program.fresh(), self.program.fresh()

        def jump(body, counter):
            edge = f"cf.br {join}({body.pick(LARGE)}, {counter} : {LARGE}, index)"
            self.lines += [edge] if body is self else [*body.lines, edge]

        label = f"{join}({merged}: {LARGE}, {count}: index):"
        if shape == "diamond":
            self.lines.append(f"cf.cond_br {self.pick('i1')}, {left}, {right}")
            for name in left, right:
                self.lines.append(f"{name}:")
                jump(self.nested().grow(self.random.randint(0, 2)), "%c0")
            self.lines.append(label)
            self.values[LARGE].append(merged)
            return
        jump(self, "%c0")
        self.lines.append(label)
        self.values[LARGE].append(merged)
        going = self.define("i1", f"arith.cmpi ult, {count}, %c2 : index")
        self.lines += [f"cf.cond_br {going}, {left}, {right}", f"{left}:"]
        body = self.nested().grow(self.random.randint(1, 3))
        jump(body, body.define("count", f"arith.addi {count}, %c1 : index"))
        self.lines.append(f"{right}:")


class Program:
    """Functions whose names start with `@{name}`, the last of which takes no arguments."""

    def __init__(self, seed, size=8, blocks=None, callees=2, unlowered=False):
        self.unlowered = unlowered  # Whether to use ops that upstream has no model of.
        self.random, self.name = random.Random(seed), f"p{seed}"
        self.count, self.callees, self.functions = 0, [], []
        for _ in range(self.random.randint(0, callees)):
            self.add_function(self.random.randint(0, 3), None)
        self.add_function(size, blocks)
        self.add_entry()
        self.text = "\n".join(self.functions) + "\n"

    def fresh(self, prefix="%v"):
        self.count += 1
        return f"{prefix}{self.count}"

    def add_function(self, size, blocks):
        inputs = [SMALL, LARGE, LARGE, SQUARE, "i1", "index", "i32"]
        names = [self.fresh() for _ in inputs]
        values = {"index": ["%c0", "%c1"], "i32": ["%k"]}
        declared = []
        for name, type_ in zip(names, inputs, strict=True):
            values.setdefault(type_, []).append(name)
            is_locked = type_ in TYPES and self.random.random() < 0.1
            declared.append(f"{name}: {type_}" + " {bufferization.writable = false}" * is_locked)
        body = Body(self, values, 0)
        body.lines += [f"%c{n} = arith.constant {n} : index" for n in range(3)]
        body.lines.append("%k = arith.constant 100 : i32")
        body.grow(size // 2)
        if blocks:
            body.blocks(blocks)
        body.grow(size - size // 2)
        results, name = body.some_types(), self.fresh(f"@{self.name}_")
        head = f"func.func @{name[1:]}({', '.join(declared)}) -> ({', '.join(results)})"
        self.functions.append(f"{head} {{\n{body.ending('return', results)}\n}}")
        self.callees.append((name, inputs, results))

    def add_entry(self):
        name, inputs, results = self.callees[-1]
        lines = ["%c0 = arith.constant 0 : index", "%pad = arith.constant -1 : i32"]
        for run in range(2):
            literals = ["dense<[1, 2]>", "dense<[3, 5, 7, 11]>", "dense<[13, 17, 19, 23]>"]
            literals += ["dense<[[29, 31], [37, 41]]>", run, self.random.randint(0, 1), 43]
            names = [self.fresh() for _ in inputs]
            for value, literal, type_ in zip(names, literals, inputs, strict=True):
                lines.append(f"{value} = arith.constant {literal} : {type_}")
            signature, got = f"({', '.join(inputs)}) -> ({', '.join(results)})", self.fresh()
            lines.append(f"{got}:{len(results)} = call {name}({', '.join(names)}) : {signature}")
            for position, type_ in enumerate(results):
                value, shown = f"{got}#{position}", type_.replace("tensor", "vector")
                if type_ != "i32":
                    at = ", ".join(["%c0"] * type_.count("x"))
                    read = f"vector.transfer_read {value}[{at}], %pad : {type_}, {shown}"
                    lines.append(f"{(value := self.fresh())} = {read}")
                lines.append(f"vector.print {value} : {shown}")
        self.functions.append(f"func.func @{self.name}() {{\n" + "\n".join(lines) + "\nreturn\n}")


def joined(programs):
    """One module whose `@main` runs them all, printing each one's name first."""
    calls = "".join(
        f'vector.print str "{p.name}\\n"\ncall @{p.name}() : () -> ()\n' for p in programs
    )
    return "".join(p.text for p in programs) + f"func.func @main() {{\n{calls}return\n}}\n"
