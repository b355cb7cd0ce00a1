"""No hazard depends on whether the assembler fills a slot in reorder mode. `|` ends a line."""

import pytest
from support.tools import ASSEMBLERS, call

import pysched

OPTIONS = {"target": "r3000a", "features": "+fpu"}
BODIES = [
    "#APP|nop|nop|cop2 0x0180001|#NO_APP|jr $31",
    "cop2 0x0A00428|.set at|jr $31",
    "lwc2 $9,0($4)|addiu $5,$5,4|swc2 $9,0($5)|.stabn 68,0,1,0|jr $31",
    "lwc2 $9,0($4)|lw $5,0($5)|swc2 $9,0($6)|jr $31",
    "lwc1 $f2,0($4)|add.s $f0,$f2,$f2|jr $31",
    "lwc1 $f2,0($4)|b 1f|nop|1:|add.s $f0,$f2,$f2|jr $31",
    "lwc2 $9,x|b 1f|nop|1:|swc2 $9,0($5)|jr $31",
]


def source(body):
    return f".globl f|f:|{body}|".replace("|", "\n")


def hazards_in_object(text, folder, *flags):
    (folder / "f.s").write_text(text)
    call(ASSEMBLERS["r3000a"], *flags, folder / "f.s", "-o", folder / "f.o")
    return len(pysched.check(folder / "f.o", **OPTIONS).findings)


@pytest.mark.parametrize("body", BODIES)
def test_check_finds_in_the_text_what_is_in_the_object(body, tmp_path):
    found = pysched.check(source(body), **OPTIONS).findings
    assert len(found) == hazards_in_object(source(body), tmp_path)


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("body", BODIES)
def test_a_schedule_is_safe_with_and_without_swaps(body, level, tmp_path):
    after = pysched.schedule(source(body), level=level, verify=True, **OPTIONS).text
    assert [hazards_in_object(after, tmp_path, flag) for flag in ("-O1", "-O2")] == [0, 0]
