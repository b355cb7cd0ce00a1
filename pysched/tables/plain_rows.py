"""A target's rows and hazards as plain values, which a thawed target has without its Python.

They say what was declared, and nothing that the passes derive from it. SchedWrites, SchedReads
and formats are numbers.
"""

import marshal

from pysched.hints import TYPE_CHECKING, Any
from pysched.tables.catalog import Catalog, Numbering

if TYPE_CHECKING:
    from pysched.isa import Op
    from pysched.model import Hazard, Model


def plain_rows(model: "Model", catalog: Catalog) -> dict[str, Any]:
    """Its `rows` are marshalled one by one, since a file uses few of them."""
    if catalog.plain is None:
        from pysched.isa import Short
        from pysched.isa.instruction_set import MODES

        numbers: Numbering[object] = Numbering({None: 0})
        files = catalog.first_unit
        catalog.plain = {
            "rows": [marshal.dumps(_row(op, numbers) if op else None) for op in catalog.ops],
            "hazards": [_hazard(each, numbers) for each in model.hazards],
            "zeros": [first + file.zero for file, first in files.items() if file.zero is not None],
            "file_starts": list(files.values()),
            "has_short_forms": any(isinstance(row, Short) for row in model.isa.rows),
            "common_modes": (1 << len(MODES)) - 1,
        }
    return catalog.plain


def _row(op: "Op", numbers: Numbering[object]) -> dict[str, Any]:
    from pysched.isa import Register, SchedRead
    from pysched.isa.meaning import meaning_of

    meaning, operands = meaning_of(op.effect), op.format.operands
    reads = [op.reads] * len(operands) if isinstance(op.reads, SchedRead) else op.reads
    return {
        "mnemonic": op.mnemonic,
        "traits": tuple(op.traits),
        "format": numbers[op.format],
        "size": op.format.size,
        "write": numbers[op.write],
        "reads": [numbers[each] for each in reads],
        "operands": [each.name for each in operands],
        "spans": [each.span if isinstance(each, Register) else 0 for each in operands],
        "relative": [getattr(each, "relative", False) for each in operands],
        "assignments": [tuple(each) for each in meaning.assignments],
        "inputs": meaning.inputs,
        "outputs": meaning.outputs,
        "loads": meaning.loads,
        "reads_pc": meaning.reads_pc,
        "commutes": meaning.commutes is not None,
        "access": meaning.access and (meaning.access.base, meaning.access.bytes),
        "link": meaning.link,
    }


def _hazard(hazard: "Hazard", numbers: Numbering[object]) -> dict[str, Any]:
    kept = "name gap assembler_gap relation registers at_exits precaution".split()
    found = {name: getattr(hazard, name) for name in kept} | {"unless": numbers[hazard.unless]}
    for name in "writes", "before", "ended_by":
        found[name] = tuple(numbers[each] for each in getattr(hazard, name))
    return found
