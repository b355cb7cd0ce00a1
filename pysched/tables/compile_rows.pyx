"""Compiling what rows mean: the `Row` structs of target.pxd."""

from pysched.isa.meaning cimport Access, Meaning, meaning_of
from pysched.tables.compile_terms cimport TermTable
from pysched.tables.fields cimport mask_of, padded, register_set
from pysched.tables.registers cimport NONE

from pysched.errors import ModelError
from pysched.isa import Immediate, Register, SchedRead
from pysched.isa.expression import subterms
from pysched.tables.target import FLAGS

_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "ltu": "geu", "geu": "ltu"}
cdef dict _UNKNOWN = {
    "form": NONE, "flags": FLAGS["barrier"], "inputs": 0, "outputs": 0,
    "fixed_uses": register_set(0), "fixed_defs": register_set(0), "write": 0, "timing": 0,
    "read": padded([], "operands", 0), "opens": 0, "closes": 0, "ends": 0, "base": NONE,
    "offset": NONE, "access_bytes": 0, "access_is_exact": False, "destination": NONE,
    "condition": NONE, "opposite": NONE, "link": NONE, "addend": NONE, "augend": NONE,
    "commutes": [NONE, NONE], "result": NONE, "first_short": NONE,
}


def compile_rows(model, catalog, TermTable terms, forms, timing_of):
    """Return the unknown row, and then one for each Op."""
    cdef dict row
    rows = [_UNKNOWN]
    hazards = {write: _hazard_bits(model, write) for write in {op.write for op in model.isa.ops}}
    for form, op in enumerate(model.isa.ops):
        try:
            row = _row(op, meaning_of(op.effect), catalog, terms)
        except ValueError as error:
            raise ModelError(f"{op.mnemonic}: {error}", op.location) from None
        row.update(hazards[op.write])
        row["form"], row["timing"] = form, timing_of[op]
        row["flags"] |= forms.flags[form]
        row["first_short"] = forms.first_short.get(form + 1, NONE)
        rows.append(row)
    _pair_opposites(model, rows)
    return rows


cdef dict _row(op, Meaning meaning, catalog, TermTable terms):
    operands = op.format.operands
    position = {operand.name: index for index, operand in enumerate(operands)}
    registers = [each.name for each in operands if isinstance(each, Register)]
    inputs = [name for name in registers if name in meaning.inputs]
    outputs = [name for name in registers if name in meaning.outputs]
    reads = [op.reads] * len(inputs) if isinstance(op.reads, SchedRead) else op.reads
    if reads and len(reads) != len(inputs):
        raise ValueError(f"it reads {len(inputs)} registers but has {len(reads)} SchedReads")
    read_of = dict(zip(inputs, reads))
    cdef dict row = _UNKNOWN.copy()
    row["flags"] = (
        FLAGS["loads"] * meaning.loads
        | FLAGS["stores"] * meaning.stores
        | FLAGS["reads_pc"] * meaning.reads_pc
    )
    row["inputs"] = mask_of([position[name] for name in inputs])
    row["outputs"] = mask_of([position[name] for name in outputs])
    row["fixed_uses"] = _fixed(meaning.inputs.difference(position), catalog)
    row["fixed_defs"] = _fixed(meaning.outputs.difference(registers), catalog)
    row["write"] = catalog.writes[op.write]
    row["read"] = padded([catalog.reads[read_of.get(name)] for name in position], "operands", 0)
    cdef Access access = meaning.access
    if access and access.base in registers and access.offset not in registers:
        row["base"], row["offset"] = position[access.base], position.get(access.offset, NONE)
        row["access_bytes"], row["access_is_exact"] = access.bytes, access.exact
    if meaning.sum and len(outputs) == 1 and meaning.sum[0] in registers:
        addend = position.get(meaning.sum[1], NONE)
        if addend != NONE and isinstance(operands[addend], Immediate):
            row["augend"], row["addend"] = position[meaning.sum[0]], addend
    if meaning.commutes and set(meaning.commutes) <= set(inputs) - set(outputs):
        row["commutes"] = [position[name] for name in meaning.commutes]
    if len(outputs) == 1:
        result = [each for each in meaning.assignments if each.place == ("name", outputs[0])][0]
        row["result"] = NONE if result.condition else terms.add(result.value, position)
    if meaning.jump:
        names = [term[1] for term in subterms(meaning.jump.value) if term[0] == "name"]
        destination = names[0] if names else ""
        indirect = destination in registers or destination not in position
        row["destination"] = position.get(destination, NONE)
        row["link"] = position.get(meaning.link, NONE)
        row["flags"] |= FLAGS["jumps"] | FLAGS["no_slot"] | FLAGS["indirect"] * indirect
        row["flags"] |= FLAGS["calls"] * bool(meaning.link)
        if meaning.jump.condition:
            row["flags"] |= FLAGS["conditional"]
            row["condition"] = terms.add(meaning.jump.condition, position)
    return row


cdef dict _fixed(frozenset names, catalog):
    """Effects may leave out the `$` of a register's name."""
    if not names:
        return _UNKNOWN["fixed_uses"]
    cdef dict unit_of = catalog.units
    units = [unit_of[name] if name in unit_of else unit_of.get(f"${name}") for name in names]
    if None in units:
        unknown = min([name for name, unit in zip(names, units) if unit is None])
        raise ValueError(f"{unknown} is not an operand or a register")
    return register_set(mask_of(units))


cdef dict _hazard_bits(model, write):
    opens = closes = ends = <object>0
    for bit, hazard in enumerate(model.hazards):
        mask = <object>1 << bit
        opens |= mask if write in hazard.writes else 0
        closes |= mask if not hazard.before or write in hazard.before else 0
        ends |= mask if write in hazard.ended_by else 0
    return {"opens": opens, "closes": closes, "ends": ends}


cdef _pair_opposites(model, list rows):
    branches = {}
    for index, op in enumerate(model.isa.ops, 1):
        jump, *others = meaning_of(op.effect).assignments or [None]
        if jump and jump.condition and not others and not rows[index]["flags"] & FLAGS["pinned"]:
            branches[op.format, jump.condition] = index
    for (format, (operator, *arguments)), index in branches.items():
        rows[index]["opposite"] = branches.get(
            (format, (_OPPOSITE.get(operator), *arguments)), NONE
        )
