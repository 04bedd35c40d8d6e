"""Runs generated programs with tensors as immutable arrays, so that no buffer is involved."""

import numpy as np

from mlir_analysis.ir.affine import Const
from mlir_analysis.ir.attributes import DenseElementsAttr
from mlir_analysis.ir.interfaces import slice_of
from tests.support import parse


def printed_by(text, entry="main"):
    machine = Machine(text)
    machine.call(entry, [])
    return "".join(machine.printed)


def updated(tensor, where, value):
    copy = tensor.copy()
    copy[where] = value
    return copy


def show(value):
    return f"( {', '.join(map(show, value))} )" if np.ndim(value) else str(int(value))


class Machine:
    def __init__(self, text):
        self.functions = {op.str_attr("sym_name"): op for op in parse(text)}
        self.values, self.printed = {}, []

    def call(self, name, arguments):
        return self.block(self.functions[name].body, arguments)

    def block(self, block, arguments):
        while True:
            self.values.update(zip(block.args, arguments, strict=True))
            *ops, last = block.ops
            for op in ops:
                given = self.results(op, *(self.values[v] for v in op.operands))
                self.values.update(zip(op.results, given, strict=True))
            arguments = [self.values[v] for v in last.operands]
            if not last.successors:
                return arguments
            if last.kind == "cf.cond_br":
                block, arguments = last.successors[not arguments[0]], []
            else:
                block = last.successors[0]

    def window(self, op):
        (offset,), (size,), _ = slice_of(op)
        start = self.values.get(offset, offset)
        return slice(start, start + size)

    def results(self, op, *operands):
        match op.kind, operands:
            case "func.call", _:
                return self.call(op.attrs["callee"].path[0], operands)
            case "scf.if", [condition]:
                return self.block(op.regions[not condition].blocks[0], [])
            case "scf.index_switch", [flag]:
                return self.block(op.regions[int(flag == 0)].blocks[0], [])
            case "affine.for", carried:
                for variable in range(2):
                    carried = self.block(op.body, [variable, *carried])
                return carried
            case "scf.execute_region", _:
                return self.block(op.body, [])
            case "scf.for", [lower, upper, step, *carried]:
                for variable in range(lower, upper, step):
                    carried = self.block(op.body, [variable, *carried])
                return carried
            case "scf.while", carried:
                while (before := self.block(op.body, carried))[0]:
                    carried = self.block(op.regions[1].blocks[0], before[1:])
                return before[1:]
            case "scf.forall", [shared]:
                result, insert = shared, op.body.last.body.first
                for thread in range(*op.ints("staticUpperBound")):
                    self.block(op.body, [thread, shared])
                    result = updated(result, self.window(insert), self.values[insert.operands[0]])
                return [result]
            case "vector.print", _:
                self.printed.append(op.str_attr("stringLiteral") or show(operands[0]) + "\n")
                return []
        with np.errstate(over="ignore"):
            return [self.result(op, operands, getattr(op.result.type, "shape", ()))]

    def result(self, op, operands, shape):
        match op.kind, operands:
            case "arith.constant", _:
                value = op.attrs["value"]
                if isinstance(value, DenseElementsAttr):
                    return np.array(value.values(), np.int32).reshape(shape)
                return np.int32(value.value)
            case "arith.addi" | "linalg.add", [a, b, *_]:
                return a + b
            case "arith.cmpi", [a, b]:
                return a < b
            case "arith.select", [condition, a, b]:
                return a if condition else b
            case "affine.apply", [index]:
                return op.attrs["map"].apply([Const(int(index))])[0].value
            case "tensor.empty", _:
                return np.full(shape, -55, np.int32)
            case "linalg.fill" | "tensor.splat", [element, *_]:
                return np.full(shape, element, np.int32)
            case "linalg.generic", [a, b]:
                return (a if op.attrs["indexing_maps"].items[0].is_identity() else a[::-1]) - b
            case "linalg.transpose", [a, _]:
                return a.T
            case "tensor.extract", [tensor, index]:
                return tensor[index]
            case "tensor.insert", [element, tensor, index]:
                return updated(tensor, index, element)
            case "tensor.extract_slice", [tensor, *_]:
                return tensor[self.window(op)]
            case "tensor.insert_slice", [part, tensor, *_]:
                return updated(tensor, self.window(op), part)
            case "tensor.cast" | "linalg.copy" | "bufferization.materialize_in_destination", [
                tensor,
                *_,
            ]:
                return tensor
            case "tensor.expand_shape" | "tensor.collapse_shape", [tensor]:
                return tensor.reshape(shape)
            case "tensor.concat", _:
                return np.concatenate(operands)
            case "tensor.pad", [tensor]:
                return np.pad(tensor, 1, constant_values=self.values[op.body.last.operands[0]])
            case "vector.transfer_read", [tensor, start, *_]:
                return tensor[start : start + shape[0]]
            case "vector.transfer_write", [lanes, tensor, start]:
                return updated(tensor, slice(start, start + len(lanes)), lanes)
        raise NotImplementedError(op.name)
