"""The pragma that marks one hazard as meant."""

from pathlib import Path

import pytest

import pysched

MEANT = (Path(__file__).parents[1] / "cases" / "playstation" / "intended-hazard.s").read_text()
OTHER = ".globl other\nother: lw $v0, 0($a0)\nnop\naddu $v0, $v0, $v0\nli $v1, 1\njr $ra\nnop\n"
PRAGMA = "# pysched: hazard=LoadDelay"


def schedule(text, **options):
    return pysched.schedule(text, target="r3000a", verify=True, **options)


@pytest.mark.parametrize("options", [{}, {"level": 3, "abi": True}, {"repair": True}])
def test_its_function_stays_and_the_rest_is_scheduled(options):
    result = schedule(MEANT + OTHER, **options)
    assert result.text.startswith(MEANT) and not result.warnings
    assert result.after.nops == 0
    assert pysched.check(result.text, target="r3000a").is_clean


def test_without_it_the_error_names_the_pragma():
    with pytest.raises(pysched.AssemblyError, match=PRAGMA):
        schedule(MEANT.replace(PRAGMA, ""))


def test_it_may_stand_on_the_line_before_and_mark_an_exit():
    text = f".set noreorder\n.globl get\nget: jr $ra\n{PRAGMA}\nlw $v0, 0($a0)\n"
    assert schedule(text).text == text


def test_unmarked_a_hazard_with_unknown_code_is_repaired_with_a_warning():
    result = schedule(".set noreorder\n.globl get\nget: jr $ra\nlw $v0, 0($a0)\n")
    assert result.text.index("lw") < result.text.index("jr") and len(result.warnings) == 1


def test_it_excuses_no_other_hazard():
    for extra in ("lw $t1, 0($a0)\nmove $t2, $t1\n", "mflo $t1\nmult $a0, $a1\n"):
        text = MEANT.replace("\tjr", f"{extra}\tjr")
        assert len(pysched.check(text, target="r3000a").findings) == 1
        assert not pysched.verify(text, text, target="r3000a")
        with pytest.raises(pysched.AssemblyError):
            schedule(text, repair=True)


def test_it_does_not_reach_into_a_caller():
    text = ".set noreorder\nf: jal g\nnop\nmove $v1, $v0\nj h\nnop\n"
    text += f"g: jr $ra\nlw $v0, 0($a0) {PRAGMA}\n"
    assert [each.rule for each in pysched.check(text, target="r3000a").findings] == ["LoadDelay"]
    assert not pysched.verify(text, text, target="r3000a")


def test_the_old_value_stays_live_in_a_caller():
    callee = MEANT.replace(".globl\tswap_in", "").replace("0($t0)", "0($a0)")
    caller = ".globl f\nf: lw $t1, 0($a1)\nli $t0, 7\nsw $t1, 0($a2)\nj swap_in\nnop\n"
    assert "li $t0, 7" in schedule(callee + caller, abi=True).text


def test_verify_refuses_a_change_to_the_function_and_a_new_pragma():
    separated = MEANT.replace("\tmove\t$v1", "\tnop\n\tmove\t$v1")
    assert not pysched.verify(MEANT, separated, target="r3000a")
    assert not pysched.verify(separated.replace(PRAGMA, ""), MEANT, target="r3000a")


def test_a_pragma_that_marks_nothing_is_reported():
    (warning,) = schedule(OTHER.replace("0($a0)", f"0($a0) {PRAGMA}")).warnings
    assert "no LoadDelay hazard" in warning.message and warning.location.line == 2
    with pytest.raises(pysched.AssemblyError, match=r"(?s):5:.*unknown hazard LoadDely.*LoadDelay"):
        schedule(MEANT.replace("LoadDelay", "LoadDely"))
