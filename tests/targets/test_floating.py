"""The R3010: its hazards, and compilers' hard-float output."""

from pathlib import Path

import pytest
from support import corpus
from support.gnu_objects import gnu_object
from support.tools import call

import pysched


def findings(*lines, features="+fpu"):
    text = "\n".join([".set noreorder", "f:", *lines, "nop", "nop", "jr $ra", "nop\n"])
    return pysched.check(text, target="r3000a", features=features).findings


@pytest.mark.parametrize(
    ("first", "second", "gap"),
    [
        ("lwc1 $f2, 0($a0)", "add.s $f4, $f2, $f6", 1),
        ("lwc1 $f3, 0($a0)", "add.d $f4, $f6, $f2", 1),
        ("l.d $f2, 0($a0)", "mul.d $f4, $f6, $f2", 1),
        ("mtc1 $t0, $f2", "swc1 $f2, 0($a0)", 1),
        ("mfc1 $t0, $f2", "addu $v0, $t0, $t0", 1),
        ("cfc1 $t0, $31", "addu $v0, $t0, $t0", 1),
        ("c.lt.d $f2, $f4", "bc1t f", 1),
        ("ctc1 $t0, $31", "cvt.w.s $f2, $f4", 1),
        ("ctc1 $t0, $31", "bc1f f", 2),
        ("lwc1 $f3, 0($a0)", "add.s $f4, $f2, $f6", 0),
        ("div.d $f2, $f4, $f6", "add.d $f4, $f2, $f2", 0),
        ("trunc.w.s $f2, $f4, $t0", "mfc1 $t0, $f2", 0),
    ],
)
def test_check_knows_each_gap(first, second, gap):
    assert not findings(first, *["nop"] * gap, second)
    assert gap == 0 or findings(first, *["nop"] * (gap - 1), second)


@pytest.mark.parametrize(
    ("line", "features"),
    [
        ("add.s $f2, $f4, $f6", ""),
        ("l.s $f2, 0($a0)", ""),
        ("ldc1 $f2, 0($a0)", "+fpu"),
        ("add.s $f1, $f4, $f6", "+fpu"),
    ],
)
def test_what_the_processor_lacks_is_reported(line, features):
    assert [each.kind for each in findings(line, features=features)] == ["lacked"]
    assert not findings(line, features="+mips2-fpu")


def test_a_double_needs_an_even_register():
    with pytest.raises(pysched.AssemblyError, match=r"\$f3 cannot be used here"):
        findings("add.d $f2, $f3, $f4")


@pytest.mark.parametrize(
    ("build", "program", "features"),
    [
        ("gcc-O2", "float_cglm", "+fpu"),
        ("gcc-O2", "float_dxt", "+fpu"),
        ("gcc-O2", "float_perlin", "+fpu"),
        ("gcc-O2", "float_perlin", ""),
        ("clang-O2", "float_cglm", "+mips2-fpu"),
        ("clang-O2", "float_perlin", "+mips2-fpu"),
        ("clang-O2", "float_perlin", "+fpu"),
    ],
)
def test_hard_float_programs_keep_their_results(tmp_path, build, program, features):
    flags = "-mhard-float -fno-addrsig" if "clang" in build else "-mhard-float"
    source = corpus.assembly("r3000a", build, program, flags)
    flags = "-fno-builtin -mhard-float"
    runtime = corpus.assembly("r3000a", "gcc-O2", corpus.CORPUS / "runtime.c", flags)
    scheduled = tmp_path / "scheduled.s"
    scheduled.write_text(pysched.schedule(source, target="r3000a", features=features).text)

    def outcome(code):
        # clang's output needs MIPS II, whatever it was asked for.
        for path, name in ((code, "code.o"), (runtime, "runtime.o")):
            call("mipsel-linux-gnu-as -32 -G0 -mips2 -W -o", tmp_path / name, path)
        script = corpus.CORPUS / "link.ld"
        call("ld.lld-22 --gc-sections code.o runtime.o -o program -T", script, cwd=tmp_path)
        return corpus.outcome("r3000a", tmp_path / "program")

    before = outcome(source)
    assert before[1] and outcome(scheduled) == before
    after = pysched.check(scheduled, target="r3000a", features=features).findings
    assert all(each.kind == "lacked" for each in after)
    assert build != "gcc-O2" or pysched.check(source, target="r3000a", features="+fpu").is_clean


@pytest.mark.parametrize("abi", [False, True])
def test_a_pair_is_not_read_between_the_loads_of_its_halves(abi):
    options = {"target": "r3000a", "features": "+fpu", "abi": abi}
    source = Path(__file__).with_name("register-pair.s")
    assert pysched.verify(source, pysched.schedule(source, **options).text, **options)


def test_a_hazard_that_ends_inside_a_macro_gets_no_nop_after_it():
    source = ".set noreorder\nf: trunc.w.d $f0,$f12,$6\nmfc1 $2,$f0\nnop\njr $31\nnop\n"
    result = pysched.schedule(source, target="r3000a", features="+fpu", level=0)
    assert result.after.size <= result.before.size


@pytest.mark.parametrize("order", ["-EL", "-EB"])
@pytest.mark.parametrize("half", ["$f0", "$f1"])
@pytest.mark.parametrize(
    "body", ["l.d $f0,0($4)|addu $3,$5,$6|mfc1 $2,{}|nop", "mtc1 $5,{}|addu $3,$5,$6|s.d $f0,0($4)"]
)
def test_a_pair_of_words_is_scheduled_for_either_byte_order(body, half, order):
    text = f".set noreorder|f:|{body.format(half)}|jr $31|nop|".replace("|", "\n")
    after = pysched.schedule(text, target="mips1", features="+fpu").text
    words = gnu_object("r3000a", after, f"-march=r3000 {order}")
    assert not pysched.check(words, target="mips1", features="+fpu").findings
