"""Random integer programs, each as MLIR text and as Python that runs it."""

import operator
import random

WIDTHS = {"index": 64, "i8": 8, "i32": 32}
EDGES = [0, 1, -1, 2, 3, 5, 7, 8, 15, 16, 17, 40, 100, 127, 128, 255, -2, -7, -128, -129]
EDGES += [
    2**31 - 1,
    -(2**31),
    2**32,
    2**62,
    -(2**62) - 1,
    2**63 - 1,
    2**63 - 3,
    -(2**63),
    3 - 2**63,
]


class Undefined(Exception):
    """The run has undefined behaviour, or takes too long, and so ends here."""


def signed(n, width):
    return (n + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def truncating(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def ceiling(a, b):
    return -(-a // b)


# Whether it reads its operands as unsigned, what it computes, and its name in the index dialect.
BINARY = {
    "addi": (False, operator.add, "add"),
    "subi": (False, operator.sub, "sub"),
    "muli": (False, operator.mul, "mul"),
    "divsi": (False, truncating, "divs"),
    "divui": (True, operator.floordiv, "divu"),
    "floordivsi": (False, operator.floordiv, "floordivs"),
    "ceildivsi": (False, ceiling, "ceildivs"),
    "ceildivui": (True, ceiling, "ceildivu"),
    "remsi": (False, lambda a, b: a - b * truncating(a, b), "rems"),
    "remui": (True, operator.mod, "remu"),
    "minsi": (False, min, "mins"),
    "minui": (True, min, "minu"),
    "maxsi": (False, max, "maxs"),
    "maxui": (True, max, "maxu"),
    "andi": (False, operator.and_, "and"),
    "ori": (False, operator.or_, "or"),
    "xori": (False, operator.xor, "xor"),
    "shli": (False, operator.lshift, "shl"),
    "shrsi": (False, operator.rshift, "shrs"),
    "shrui": (True, operator.rshift, "shru"),
}
FREQUENT = ["addi", "subi", "subi", "muli", "minsi", "minui", "remui", "andi"]
RELATIONS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
PREDICATES = {"eq": operator.eq, "ne": operator.ne} | {
    sign + name: test for sign in "su" for name, test in RELATIONS.items()
}


class Program:
    """`run` calls `observe(probe, values)` at each `test.probe` op that it reaches."""

    def __init__(self, seed, length=9, for_iree=False):
        self.rng = random.Random(seed)
        self.for_iree = for_iree
        self.lines = []
        self.types = {"%n": "index", "%m": "index", "%b": "i8"}
        self.probes = []
        self.steps = self.block(list(self.types), length, 0)
        body = "\n".join(self.lines)
        self.text = f"func.func @f(%n: index, %m: index, %b: i8) {{\n{body}\nreturn\n}}\n"

    def run(self, rng, observe):
        def draw(width):
            return signed(rng.choice(EDGES) if rng.random() < 0.4 else rng.randint(-6, 40), width)

        self.observe, self.fuel = observe, 40
        try:
            self.execute(self.steps, {"%n": draw(64), "%m": draw(64), "%b": draw(8)})
        except (Undefined, ZeroDivisionError):
            return

    def execute(self, steps, env):
        for step in steps:
            step(env)

    def block(self, scope, length, depth):
        outer = getattr(self, "current", None)
        self.current = steps = []
        makers = [self.binary] * 6 + [self.affine] * 4 + [self.cast, self.select, self.assume]
        makers += [self.delinearize, self.difference] + [self.loop, self.loop, self.branch] * (
            depth < 2
        )
        makers += [self.while_loop] * (depth < 2 and not self.for_iree)
        for _ in range(length):
            self.rng.choice(makers)(scope, depth)
        self.probe(scope)
        self.current = outer
        return steps

    def probe(self, scope):
        if not self.for_iree:
            names, number = [self.pick(scope, "index") for _ in range(3)], len(self.probes)
            self.probes.append(names)
            self.lines.append(f'"test.probe"({", ".join(names)}) : (index, index, index) -> ()')
            self.current.append(lambda env: self.observe(number, [env[name] for name in names]))
        elif not self.probes:
            self.probes.append([name for name in scope if self.types[name] == "index"][-1])
            self.lines.append(f"%buffer = memref.alloca({self.probes[0]}) : memref<?xi8>")

    def name(self, type_):
        name = f"%v{len(self.types)}"
        self.types[name] = type_
        return name

    def define(self, scope, type_, text, compute):
        name = self.name(type_)
        self.lines.append(f"{name} = {text}")
        width = WIDTHS.get(type_)
        self.current.append(
            lambda env: env.update({name: signed(compute(env), width) if width else compute(env)})
        )
        if scope is not None:
            scope.append(name)
        return name

    def constant(self, type_, number=None):
        if number is None:
            number = self.rng.choice([1, 2, 3, 4, 4, 7, 8, 12, 16, 31, 100, 0, -1, -4, -16])
        return self.define(None, type_, f"arith.constant {number} : {type_}", lambda env: number)

    def pick(self, scope, type_, constant=0.0):
        names = [name for name in scope if self.types[name] == type_]
        if not names or self.rng.random() < constant:
            return self.constant(type_)
        return self.rng.choice(names[-3:] if self.rng.random() < 0.6 else names)

    def binary(self, scope, depth):
        kind = self.rng.choice(FREQUENT if self.rng.random() < 0.4 else list(BINARY))
        type_ = self.rng.choice(["index"] * 5 + ["i8"])
        is_unsigned, compute, index_name = BINARY[kind]
        a = self.pick(scope, type_, 0.1)
        is_shift = kind.startswith("sh")
        b = (
            self.constant(type_, self.rng.randrange(8))
            if is_shift
            else self.pick(scope, type_, 0.6)
        )
        text = f"arith.{kind} {a}, {b} : {type_}"
        if type_ == "index" and not self.for_iree and self.rng.random() < 0.2:
            text = f"index.{index_name} {a}, {b}"
        size = 2 ** WIDTHS[type_]

        def result(env):
            return compute(*(env[x] % size if is_unsigned else env[x] for x in (a, b)))

        self.define(scope, type_, text, result)

    def cast(self, scope, depth):
        narrow, kind = (
            self.rng.choice(["i8", "i32"]),
            self.rng.choice(["index_cast", "index_castui"]),
        )
        source, to = self.rng.choice([(narrow, "index"), ("index", narrow)])
        a, size = self.pick(scope, source), 2 ** WIDTHS[source]
        text = f"arith.{kind} {a} : {source} to {to}"
        self.define(scope, to, text, lambda env: env[a] % size if kind.endswith("ui") else env[a])

    def expression(self, names, depth):
        choice, n = self.rng.randrange(8 if depth else 2), self.rng.choice([2, 3, 4, 8, 12])
        if choice < 2:
            i = self.rng.randrange(len(names))
            return f"d{i}", lambda env: env[names[i]]
        text, inner = self.expression(names, depth - 1)
        if choice < 4:
            other_text, other = self.expression(names, depth - 1)
            sign = self.rng.choice([1, -1])
            return (
                f"({text} {'+' if sign > 0 else '-'} {other_text})",
                lambda env: inner(env) + sign * other(env),
            )
        if choice == 4:
            return f"({n} - {text})", lambda env: n - inner(env)
        kinds = {
            "*": operator.mul,
            "mod": operator.mod,
            "floordiv": operator.floordiv,
            "ceildiv": ceiling,
        }
        kind = self.rng.choice(list(kinds))
        return f"({text} {kind} {n})", lambda env: kinds[kind](signed(inner(env), 64), n)

    def affine(self, scope, depth):
        kind = self.rng.choice(["apply", "apply", "min", "min", "max"])
        names = [self.pick(scope, "index"), self.pick(scope, "index", 0.2)]
        arms = [self.expression(names, 2)]
        if kind != "apply":
            n = self.rng.randint(0, 20)
            arms.append(
                (str(n), lambda env: n) if self.rng.random() < 0.6 else self.expression(names, 1)
            )
        results = ", ".join(text for text, _ in arms)
        text = f"affine.{kind} affine_map<(d0, d1) -> ({results})>({', '.join(names)})"
        extreme = max if kind == "max" else min
        self.define(scope, "index", text, lambda env: extreme(signed(f(env), 64) for _, f in arms))

    def difference(self, scope, depth):
        a, b = self.pick(scope, "index"), self.pick(scope, "index")
        text = f"affine.apply affine_map<(d0, d1) -> (d1 - d0)>({a}, {b})"
        self.define(scope, "index", text, lambda env: env[b] - env[a])

    def delinearize(self, scope, depth):
        a, first, second = self.pick(scope, "index"), self.name("index"), self.name("index")
        self.lines.append(
            f"{first}, {second} = affine.delinearize_index {a} into (4, 6) : index, index"
        )
        self.current.append(lambda env: env.update({first: env[a] // 6, second: env[a] % 6}))
        scope += [first, second]

    def assume(self, scope, depth):
        a, low, high = (
            self.pick(scope, "index"),
            self.rng.choice([0, 0, 2]),
            self.rng.choice([9, 30]),
        )
        divisor = self.rng.choice([1, 1, 2])

        def promised(env):
            if not low <= env[a] <= high or env[a] % divisor:
                raise Undefined
            return env[a]

        text = f"util.assume.int {a}<umin = {low}, umax = {high}, udiv = {divisor}> : index"
        self.define(scope, "index", text, promised)

    def condition(self, scope, may_combine=True):
        if may_combine and self.rng.random() < 0.3:
            a, kind = self.condition(scope, False), self.rng.choice(["andi", "ori", "xori"])
            b = self.condition(scope, False)
            if self.rng.random() < 0.3:
                b = self.define(None, "i1", "arith.constant true", lambda env: 1)
            text = f"arith.{kind} {a}, {b} : i1"
            return self.define(None, "i1", text, lambda env: BINARY[kind][1](env[a], env[b]))
        type_, predicate = (
            self.rng.choice(["index"] * 5 + ["i8"]),
            self.rng.choice(list(PREDICATES)),
        )
        a, b, size = self.pick(scope, type_), self.pick(scope, type_, 0.6), 2 ** WIDTHS[type_]

        def holds(env):
            sides = (env[x] % size if predicate[0] == "u" else env[x] for x in (a, b))
            return int(PREDICATES[predicate](*sides))

        return self.define(None, "i1", f"arith.cmpi {predicate}, {a}, {b} : {type_}", holds)

    def select(self, scope, depth):
        test, a, b = (
            self.condition(scope),
            self.pick(scope, "index", 0.3),
            self.pick(scope, "index", 0.3),
        )
        text = f"arith.select {test}, {a}, {b} : index"
        self.define(scope, "index", text, lambda env: env[a] if env[test] else env[b])

    def region(self, scope, depth):
        inner = list(scope)
        steps = self.block(inner, self.rng.randint(1, 4), depth + 1)
        yielded = self.pick(inner, "index")
        self.lines.append(f"scf.yield {yielded} : index")
        return steps, yielded

    def branch(self, scope, depth):
        test, result = self.condition(scope), self.name("index")
        self.lines.append(f"{result} = scf.if {test} -> index {{")
        taken = self.region(scope, depth)
        self.lines.append("} else {")
        other = self.region(scope, depth)
        self.lines.append("}")

        def step(env):
            steps, yielded = taken if env[test] else other
            self.execute(steps, env)
            env[result] = env[yielded]

        self.current.append(step)
        scope.append(result)

    def loop(self, scope, depth):
        lower, upper = self.pick(scope, "index", 0.6), self.pick(scope, "index", 0.3)
        stride = self.constant("index", self.rng.choice([1, 2, 4, 5]))
        stride = self.pick(scope, "index") if self.rng.random() < 0.15 else stride
        first = self.pick(scope, "index", 0.6)
        result, variable, carried = (self.name("index") for _ in range(3))
        self.lines.append(
            f"{result} = scf.for {variable} = {lower} to {upper} step {stride} "
            f"iter_args({carried} = {first}) -> (index) {{"
        )
        steps, yielded = self.region([*scope, carried, variable], depth)
        self.lines.append("}")

        def step(env):
            if env[stride] <= 0:
                raise Undefined
            state = env[first]
            for position in range(env[lower], env[upper], env[stride]):
                self.spend()
                env[variable], env[carried] = position, state
                self.execute(steps, env)
                state = env[yielded]
            env[result] = state

        self.current.append(step)
        scope.append(result)

    def while_loop(self, scope, depth):
        first = self.pick(scope, "index", 0.6)
        result, before, after = (self.name("index") for _ in range(3))
        self.lines.append(f"{result} = scf.while ({before} = {first}) : (index) -> index {{")
        outer, testing = self.current, []
        self.current = testing
        test = self.condition([*scope, before, before], False)
        self.current = outer
        self.lines += [
            f"scf.condition({test}) {before} : index",
            "} do {",
            f"^bb0({after}: index):",
        ]
        steps, yielded = self.region([*scope, after], depth)
        self.lines.append("}")

        def step(env):
            env[before] = env[first]
            self.execute(testing, env)
            while env[test]:
                self.spend()
                env[after] = env[before]
                self.execute(steps, env)
                env[before] = env[yielded]
                self.execute(testing, env)
            env[result] = env[before]

        self.current.append(step)
        scope.append(result)

    def spend(self):
        self.fuel -= 1
        if self.fuel < 0:
            raise Undefined
