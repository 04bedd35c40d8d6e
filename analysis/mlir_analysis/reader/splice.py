"""Follows an edit by reading again only the statements around it.

A splice is made only where it provably gives what a cold read would. Otherwise the statement
around is tried, and in the end the caller reads the section anew.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlir_analysis.errors import ParseError
from mlir_analysis.ir.core import Block, Op, Region, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.reader.guesses import has_guessed_type
from mlir_analysis.reader.linker import Linker, adopt_type, imply_terminator
from mlir_analysis.reader.section import Section
from mlir_analysis.reader.spans import child_at, op_span, start_of_search
from mlir_analysis.syntax.masking import VALUE, clean
from mlir_analysis.syntax.scanner import (
    LONE_NAME,
    STATEMENT_START,
    Statement,
    holds_op,
    opens_region,
    scan,
)

_MAX_SEARCHED_NAMES = 200
_MAX_LOOKAHEAD = 10_000


class Edit(NamedTuple):
    """`old[start:end]` was replaced, giving `new`."""

    old: str
    new: str
    start: int
    end: int

    @property
    def delta(self) -> int:
        return len(self.new) - len(self.old)


class Splice(NamedTuple):
    """Sibling ops that were replaced, and the op that holds them."""

    holder: Op
    removed: list[Op]
    added: list[Op]


class Change(NamedTuple):
    """What became of the IR."""

    splices: list[Splice]
    patched: list[Op]  # Those that kept their place, but have new attributes.
    removed_sections: list[Section]
    added_sections: list[Section]
    read_functions: Sequence[tuple[Section, Op]] = ()  # Those whose bodies had been put off.


class _Run(NamedTuple):
    """The ops of a block between `before` and `after`, and their text before the edit."""

    block: Block
    before: Op | None
    after: Op | None
    start: int
    end: int


def splice(section: Section, edit: Edit) -> Splice | None:
    """None if the section must be read anew; it may then be left in any state."""
    if not section.balanced:
        return None
    for region in reversed(list(_regions_around(section, edit))):
        for run in _runs_around(section, region, edit):
            if done := _replace(section, run, edit):
                return done
    return None


def _regions_around(section: Section, edit: Edit) -> Iterator[Region]:
    region: Region | None = section.region
    while region is not None and region.op is not None:
        yield region
        child = child_at(region.op, edit.start)
        if child is None or getattr(child.definition, "complete", None):
            return
        start, end = edit.start - child.start, edit.end - child.start
        holding = (r for r in child.regions if r.offset < start and end < r.offset + r.length)
        region = next(holding, None)


def _runs_around(section: Section, region: Region, edit: Edit) -> Iterator[_Run]:
    """Runs that cover the edit and begin and end where the scanner does, the shortest first."""
    holder, text = region.op, edit.old
    assert holder is not None
    origin, is_root = holder.start, holder is section.root
    opening = origin + region.offset + (not is_root)
    closing = origin + region.offset + region.length - (not is_root)
    labelled = [b for b in region.blocks if b.label and origin + b.label.offset <= edit.end]
    block = labelled[-1] if labelled else region.blocks[0]
    if block.label is not None:
        opening = origin + block.label.offset + block.label.length
        if text.find("\n", opening, edit.start) < 0:
            return

    before, after = None, start_of_search(block, edit.start - origin)
    while after is not None and after.length and origin + after.offset <= edit.start:
        before, after = after, after.next
    starts = list(_run_starts(text, before, origin, opening, edit))
    # Text that ends mid-statement, such as `%x =`, is settled by taking in one more op.
    for _ in range(2):
        while after is not None and not (
            after.length
            and text.find("\n", edit.end, origin + after.offset) >= 0
            and _is_scanned_start(text, after, origin)
        ):
            after = after.next
        if after is not None:
            yield from (_Run(block, op, after, at, origin + after.offset) for op, at in starts)
            after = after.next
            continue
        if block is region.blocks[-1] and (is_root or text.find("\n", edit.end, closing) >= 0):
            yield from (_Run(block, op, None, at, closing) for op, at in starts)
        return


def _run_starts(
    text: str, last: Op | None, origin: int, opening: int, edit: Edit
) -> Iterator[tuple[Op | None, int]]:
    """Each with the op before it. `last` is the last op that starts by the edit."""
    if last is not None and _ends_cleanly(last):
        gap = text.find("\n", origin + last.offset + last.length, edit.start)
        if gap >= 0:
            yield last, gap
    tries = 0
    while last is not None and tries < 2:
        if last.prev is not None and _is_scanned_start(text, last, origin):
            tries += 1
            yield last.prev, text.rfind("\n", 0, origin + last.offset)
        last = last.prev
    if last is None:
        yield None, opening


def _is_scanned_start(text: str, op: Op, origin: int) -> bool:
    start = origin + op.offset
    return (
        not text[text.rfind("\n", 0, start) + 1 : start].strip(" \t\r")
        and STATEMENT_START.match(clean(text[start : start + op.length][:1000])) is not None
        and (op.prev is None or _ends_cleanly(op.prev))
    )


def _ends_cleanly(op: Op) -> bool:
    """Whether the next line is scanned the same whatever this statement holds."""
    template = op.template
    text = template.text[: template.split].rstrip()
    return text.count("{") == text.count("}") and not text.endswith(("=", ",", ":", "(", "[", "<"))


def _replace(section: Section, run: _Run, edit: Edit) -> Splice | None:
    region, holder = run.block.region, run.block.parent
    assert region is not None and holder is not None and region.names is not None
    removed = list(_between(run))
    linked = _link(section, run, edit, removed)
    if linked is None:
        return None
    linker, added, names = linked
    dropped = {name for name in _names_of(removed) if name in region.names}
    if not _is_unused_elsewhere(dropped ^ names.keys(), region, run, edit) or any(
        op.template.successors for op in removed + added
    ):
        for op in added:
            op.erase()
        return None

    for op in removed:
        for inner in op.walk():
            linker.untyped.update(filter(has_guessed_type, inner.operands))
            section.functions.pop(inner, None)
        op.erase()
    for name in dropped:
        old = region.names.pop(name)
        if name in names:
            old.replace_uses(names[name])
    region.names.update(names)
    _shift(run, edit.delta)
    for op in added:
        op.detach()
        run.block.insert(op, run.after)
    if run.after is None or not run.after.length:
        _renew_terminator(section, holder, region, added)
    section.functions.update(dict.fromkeys(linker.functions))
    if holder.has(Trait.SYMBOL_TABLE) or any("sym_name" in op.attrs for op in removed + added):
        section.forget_symbols()
    for op in added:
        for inner in op.walk():
            linker.untyped.update(filter(has_guessed_type, inner.operands))
    for value in linker.untyped:
        if value.block is None and not value.users:
            outside = _scope_of(region).outside or {}
            if outside.get(value.name) is value:  # An inner function's may have the same name.
                del outside[value.name]
        elif value.users or section.root.contains(value.owner):
            adopt_type(value)
    return Splice(holder, removed, added)


def _between(run: _Run) -> Iterator[Op]:
    op = run.block.first if run.before is None else run.before.next
    while op is not None and op is not run.after:
        yield op
        op = op.next


def _names_of(ops: list[Op]) -> set[str]:
    names = {value.name for op in ops for value in op.results if value.name}
    return names | {name[:-2] for name in names if name.endswith("#0")}


def _link(
    section: Section, run: _Run, edit: Edit, removed: list[Op]
) -> tuple[Linker, list[Op], dict[str, Value]] | None:
    """Read the run's new text into a spare block, unless it would read otherwise in place."""
    region, holder = run.block.region, run.block.parent
    assert region is not None and holder is not None
    raw = edit.new[run.start : run.end + edit.delta]
    scopes = _regions_in_scope(region)
    if any(s.redefines for s in scopes) or any(
        mark in part for mark in ("{-#", "#-}") for part in (raw, edit.old[run.start : run.end])
    ):
        return None
    if holder is not section.root and _may_be_dictionary(region, run, edit):
        return None
    cleaned = clean(raw)
    try:
        found = scan(cleaned, depth=sum(1 for _ in holder.ancestors()))
    except ParseError:
        return None
    if not found.balanced:
        return None
    if not _starts_alike(section, run, edit, cleaned, found.statements):
        return None

    linker = Linker(cleaned, section.templates)
    later: dict[str, Value] = {}
    replaced = set(removed)
    spelt = set(VALUE.findall(cleaned))
    for name in spelt | {name.partition("#")[0] for name in spelt}:
        for scope in scopes:
            value = scope.names.get(name) if scope.names else None
            if value is not None and value.op not in replaced:
                table = linker.visible if _defined_before(value, run.start) else later
                table.setdefault(name, value)
    spare = Region([Block()])
    spare.op, spare.blocks[0].args = holder, run.block.args
    names: dict[str, Value] = {}
    linker.fill(spare.blocks[0], names, found.statements, holder.start - run.start)
    added = [op for block in spare.blocks for op in block.ops]
    is_plain = len(spare.blocks) == 1 and spare.blocks[0].label is None and not spare.redefines
    shares_region = any(name in (region.names or ()) for name in names.keys() - _names_of(removed))
    if not is_plain or shares_region or (added and not _ends_cleanly(added[-1])):
        for op in added:
            op.erase()
        return None
    linker.bind_late(0, names)
    linker.bind_late(0, later)
    linker.bind_outside(0, scopes[-1])
    return linker, added, names


def _may_be_dictionary(region: Region, run: _Run, edit: Edit) -> bool:
    """Whether the edit leaves `{ name }`, which the op around it must interpret."""
    if (run.before and run.before.prev) or (run.after and run.after.regions):
        return False
    assert region.op is not None
    start = region.op.start + region.offset
    end = start + min(region.length + edit.delta, _MAX_LOOKAHEAD)
    return LONE_NAME.match(clean(edit.new[start:end])) is not None


def _starts_alike(
    section: Section, run: _Run, edit: Edit, cleaned: str, statements: list[Statement]
) -> bool:
    """Whether in place the run would start a statement, and its braces would be a region."""
    holder, region = run.block.parent, run.block.region
    assert holder is not None and region is not None
    starts_surely = not statements or STATEMENT_START.match(cleaned, statements[0].start)
    if run.before is not None or run.block.label is not None:
        # An unknown op's braces are a list if all that they hold is one odd statement.
        first = region.blocks[0].label or region.blocks[0].first
        may_be_list = holder.template.guessed and first is not None and not _is_op_like(first)
        return bool(starts_surely) and not may_be_list
    if holder is section.root:
        return True
    if holder.template.guessed:
        # They may lie inside a dictionary too, where only a sure op makes them a region.
        return bool(statements) and opens_region("{" + cleaned, 0) and holds_op("{" + cleaned, 0)
    following = edit.new[run.end + edit.delta : run.end + edit.delta + 1000]
    return opens_region("{" + cleaned + clean(following), 0)


def _is_op_like(op: Op) -> bool:
    return op.template.text[:1].isalpha() or not op.template.broken


def _regions_in_scope(region: Region) -> list[Region]:
    """It and those around it, up to one that is isolated."""
    regions = [region]
    while (op := regions[-1].op) and not op.has(Trait.ISOLATED) and op.block and op.block.region:
        regions.append(op.block.region)
    return regions


def _scope_of(region: Region) -> Region:
    return _regions_in_scope(region)[-1]


def _defined_before(value: Value, offset: int) -> bool:
    statement = value.op if value.owner_block is None else value.owner_block.label
    return statement is None or op_span(statement).end <= offset


def _is_unused_elsewhere(names: set[str], region: Region, run: _Run, edit: Edit) -> bool:
    """A name that comes or goes would change what its other mentions in the region mean."""
    if not names:
        return True
    assert region.op is not None
    start = region.op.start + region.offset
    bases = {name.partition("#")[0] for name in names}
    if len(bases) > _MAX_SEARCHED_NAMES:
        return False
    mention = re.compile(f"%(?:{'|'.join(re.escape(name[1:]) for name in bases)})(?![A-Za-z_$])")
    stretches = (start, run.start), (run.end, start + region.length)
    return not any(
        (match := VALUE.match(edit.old, found.start())) and match[0].partition("#")[0] in bases
        for stretch in stretches
        for found in mention.finditer(edit.old, *stretch)
    )


def _shift(run: _Run, delta: int) -> None:
    """Move all that follows the run, in its region and in each one around."""
    block: Block | None = run.block
    op = run.after
    while delta and block is not None and (region := block.region) and (holder := region.op):
        _shift_ops(op, delta)
        moved = region.blocks[region.blocks.index(block) + 1 :]
        for other in holder.regions:
            if other.length and other.offset > region.offset:
                other.offset += delta
                moved += other.blocks
        for each in moved:
            _shift_ops(each.label, delta)
            _shift_ops(each.first, delta)
        region.length += delta
        holder.length += delta
        block, op = holder.block, holder.next


def _shift_ops(op: Op | None, delta: int) -> None:
    while op is not None:
        op.offset += delta
        op = op.next


def _renew_terminator(section: Section, holder: Op, region: Region, added: list[Op]) -> None:
    block = region.blocks[-1]
    last = block.last
    imply_terminator(holder, region, section.registry)
    if block.last is not None and block.last is not last:
        added.append(block.last)


def read_again(section: Section, op: Op, text: str) -> Splice | None:
    """Replace a statement whose text is unchanged. None if the section must be read anew."""
    if op.block is None or op is op.block.label or not op.length:
        return None
    after = op.next if op.next and op.next.length else None
    done = _replace(section, _Run(op.block, op.prev, after, *op_span(op)), Edit(text, text, 0, 0))
    is_alike = done and len(done.added) == 1 and done.added[0].template.split is None
    return done if is_alike else None
