"""A file's architecture decides which instructions it has, and how they are scheduled."""

import json
import re
from pathlib import Path

import pytest
from support import corpus
from support.gnu_objects import assert_as_gnu, describe
from support.models import cycles
from support.tools import call

import pysched
from pysched.api.model import model_json
from pysched.kernel import i32
from pysched.model import ReadAdvance, WriteRes
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import rocket
from pysched.targets.riscv import writes as W

CASES = Path(__file__).parents[1] / "cases" / "riscv"
RV32, RV64 = "rocket-rv32", "rocket-rv64"
PICO = "rv32imac_zicsr_zifencei_zba_zbb_zbs_zbkb"
PROBES = """mul a0,a0,a1; div a0,a0,a1; lr.w a0,(a1); amoadd.w a0,a1,(a2); flw fa0,0(a0)
    fadd.s fa0,fa0,fa1; fadd.s a0,a0,a1; fneg.s a0,a1; fadd.d fa0,fa0,fa1; csrr a0,mstatus; frcsr a0
    rdcycle a0; fence.i; pause; prefetch.r 32(a0); c.addi a0,1; c.flw fa0,0(a0); c.fld fa0,0(a0)
    sh1add a0,a0,a1; andn a0,a0,a1; clz a0,a1; pack a0,a0,a1; clmul a0,a0,a1; clmulr a0,a0,a1
    bset a0,a0,3; ror a0,a0,3; sext.b a0,a0; zext.h a0,a0; add a6,a0,a0; lw a0,0(s2)"""


def code(text, target=RV32, **options):
    return pysched.assemble(text, target, **options).sections[".text"].data


def mnemonics(text):
    return re.findall(r"(?m)^(?:\w+:)?\s+([a-z][\w.]*)", text)


@pytest.mark.parametrize(
    ("flags", "directives"),
    [
        ("-march=rv32i", ""),
        ("-march=rv32ec", ""),
        ("-march=rv32g2p0", ""),
        ("-march=rv32imac -misa-spec=2.2", ""),
        ("-misa-spec=2.2 -march=rv32i", '.attribute arch, "rv32imf"'),
        ("-march=rv32i2p0_zmmul_zbkb_zbkc_zihintpause", ""),
        ("-march=rv32ifc_zk_zicbop", ""),
        (f"-march={PICO}", ""),
        ("-march=rv32g_zbb", '.attribute arch, "rv32im_zfinx_zbc"'),
        ("-march=rv32gc", ".option arch, -m, -f, -c, +zbs"),
        ("-march=rv32if", ".option push; .option arch, +zba; .option pop; .option rvc"),
        ("-march=rv32gc_zbb", ".option push; .option arch, rv32i; .option pop; .option norvc"),
    ],
)
def test_an_instruction_exists_where_gnu_as_has_it(flags, directives):
    probes = [each.strip() for each in re.split("[;\n]", PROBES)]
    text = "\n".join([directives, *probes, ""])
    errors = call(f"riscv64-unknown-elf-as {flags} -o /dev/null", input=text, check=False).stderr
    refused = {probes[int(line) - 2] for line in re.findall(r":(\d+): Error", errors)}
    for probe in refused:
        with pytest.raises(pysched.AssemblyError, match=r"needs the extension|has no register"):
            code(f"{directives}\n{probe}\n", flags=flags)
    text = "\n".join([directives, *(each for each in probes if each not in refused), ""])
    assert_as_gnu(RV32, text, flags)
    assert pysched.assemble(text, RV32, flags=flags, level=1).warnings == []


def test_march_is_enforced():
    with pytest.raises(pysched.AssemblyError, match=r":2:4: error: `mul` needs the extension m or"):
        code(CASES / "march-not-enforced.s", flags="-march=rv32i -mabi=ilp32")


@pytest.mark.parametrize("level", [0, 2])
def test_march_chooses_among_encodings(level):
    extension = code(CASES / "zbb-sext-expanded.s", flags="-march=rv32imac_zbb", level=level)
    assert extension == bytes.fromhex("13154560 8280")
    assert len(code(CASES / "zcb-not-compressed.s", flags="-march=rv32imac_zcb", level=level)) == 8


def test_a_feature_speaks_for_a_file_that_names_no_architecture():
    assert len(code("sext.b a0, a0\n")) == 8
    assert len(code("sext.b a0, a0\n", features="+zbb")) == 4
    assert len(code("sext.b a0, a0\n", features="+zbb", flags="-march=rv32i")) == 8
    with pytest.raises(pysched.AssemblyError, match="needs the feature m"):
        code("mul a0, a0, a0\n", features="-m", flags="-march=rv32im")


@pytest.mark.parametrize(
    ("arch", "line", "message"),
    [
        ("rv32if_zfinx", "nop", "zfinx cannot be combined with f"),
        ("rv32i_zBB", "nop", "unknown extension"),
        ("rv32gc_zcmp", "nop", "zcmp cannot be combined"),
        ("rv32i_zcmp", "cm.push {ra, s0-s10}, -48", "is not a list"),
        ("rv32i_zcmp", "cm.push {ra, s0", "is not a list"),
        ("rv32i_zcmp", "cm.push {ra}, 16", "do not fit cm.push"),
        ("rv32i_zcmp", "cm.pop {ra, s0-s3}, 16", "do not fit cm.pop"),
        ("rv32i_zcmp", "cm.mvsa01 s0, s0", "do not fit cm.mvsa01"),
        ("rv32i_zcmp", "call {ra}", "expected a value"),
        ("rv32e_zcmp", "cm.push {ra, s0-s2}, -16", "do not fit cm.push"),
        ("rv32i_zicbop", "prefetch.r 4(a0)", "do not fit prefetch.r"),
        ("rv32ifd_zca", "c.fld fa0, 0(a0)", "needs the extension"),
    ],
)
def test_what_an_architecture_rules_out_is_refused(arch, line, message):
    with pytest.raises(pysched.AssemblyError, match=message):
        code(f'.attribute arch, "{arch}"\n{line}\n')


def test_zfinx_is_scheduled():
    assert pysched.schedule(CASES / "zfinx.s", target=RV32, verify=True).warnings == []
    text = '.attribute arch, "rv32i_zfinx"\nf: fmul.s a0,a0,a1\n fneg.s a0,a0\n li a2,1\n ret\n'
    after = pysched.schedule(text, target=RV32, verify=True).text
    assert mnemonics(after) == ["fmul.s", "li", "fneg.s", "ret"]


@pytest.mark.parametrize(
    ("arch", "word"), [("rv32i_zfinx", ".word 0x00B57553"), ("rv32ic_zcmp", ".half 0xB842")]
)
def test_a_data_word_is_not_taken_for_another_extensions(arch, word):
    text = f'.attribute arch, "{arch}"\nf: lw a0,0(a0)\n add a0,a0,a0\n {word}\n li a1,1\n ret\n'
    assert pysched.schedule(text, target=RV32).text == text


def test_unknown_instructions_are_barriers_with_one_warning():
    text = """.attribute arch, "rv64im_zdinx_zve32x_xtheadba"
f:  lw a0, 0(a0)
    add a0, a0, a0
    vsetvli t0, a0, e32, m1, ta, ma
    li a1, 1
    vadd.vv v1, v2, v3
    th.addsl a0, a0, a1, 2
    fadd.d a0, a0, a1
    clz a0, a0
    ret
"""
    result = pysched.schedule(text, target=RV64)
    [warning] = result.warnings
    assert result.text == text
    assert "no instruction `vsetvli`" in warning.message
    assert "likewise vadd.vv, th.addsl, fadd.d, clz" in str(warning)
    assert len(pysched.check(text, target=RV64).findings) == 5


def test_nothing_crosses_a_change_of_architecture():
    text = "f: lw a0,0(a0)\n add a0,a0,a0\n .option arch, +zbb\n clz a1,a1\n ret\n"
    assert pysched.schedule(text, target=RV32).text == text


@pytest.mark.parametrize("hint", ["ntl.all", "prefetch.w 64(a1)", "pause"])
def test_a_hint_stays_before_its_access(hint):
    head = ".option arch, +zihintntl, +zicbop, +zihintpause\n"
    text = f"{head}f: lw a2,0(a0)\n addi a2,a2,1\n {hint}\n sw a2,0(a1)\n ret\n"
    assert pysched.schedule(text, target=RV32, verify=True).text == text


def test_tls_descriptors_are_kept_and_relocated_as_by_llvm(tmp_path):
    source = CASES / "tlsdesc.s"
    assert pysched.schedule(source, target=RV64, abi=True, verify=True).text == source.read_text()
    call("llvm-mc-22 -triple=riscv64 -mattr=+relax -filetype=obj -o", tmp_path / "a.o", source)
    ours, theirs = pysched.assemble(source, RV64).data, describe((tmp_path / "a.o").read_bytes())
    for topic in ("bytes", "relocations"):
        assert describe(ours)[topic, ".text"] == theirs[topic, ".text"]
    assert "jalr\tt0, 0(a1), %tlsdesc_call(" in pysched.disassemble(ours, target=RV64)


@pytest.mark.parametrize("abi", [False, True])
def test_a_save_restore_function_is_scheduled(abi):
    after = pysched.schedule(CASES / "save-restore.s", target=RV32, abi=abi, verify=True).text
    assert mnemonics(after) == ["call", "lw", "li", "add", "call", "tail"]


@pytest.mark.parametrize(
    ("enter", "leave"),
    [
        ("call t0,__riscv_save_0", "tail __riscv_restore_0\n .cfi_restore ra"),
        ("cm.push {ra}, -16", "cm.popret {ra}, 16\n .cfi_restore ra"),
        ("cm.push {ra}, -16", "cm.pop {ra}, 16\n .cfi_restore ra\n ret"),
    ],
)
@pytest.mark.parametrize("abi", [False, True])
def test_such_a_frame_is_not_private_and_keeps_its_unwind_rules(enter, leave, abi):
    """The second load would fill the stall, if nothing else could see the frame."""
    text = f""".attribute arch, "rv32im_zcmp"
.globl f
f: .cfi_startproc
 {enter}
 .cfi_def_cfa_offset 16
 .cfi_offset ra, -4
 addi sp,sp,-16
 .cfi_def_cfa_offset 32
 lb a0,0(a0)
 sw a0,0(a1)
 lw a2,4(sp)
 li a3,1
 addi sp,sp,16
 .cfi_def_cfa_offset 16
 {leave}
 .cfi_endproc
"""
    after = pysched.schedule(text, target=RV32, abi=abi, verify=True).text
    expected = text.replace(" li a3,1\n", "").replace(" sw a0", " li a3,1\n sw a0")
    assert after.split() == expected.split()


@pytest.mark.parametrize(
    "wrong", ["cm.popret {ra, s0}, 32", "cm.popret {ra}, 16", "cm.popretz {ra, s0}, 16"]
)
def test_another_pop_is_not_proved(wrong):
    text = '.attribute arch, "rv32i_zcmp"\nf: cm.push {{ra, s0}}, -16\n cm.mvsa01 s0, s1\n {}\n'
    right = text.format("cm.popret {ra, s0}, 16")
    assert pysched.verify(right, right, target=RV32)
    assert not pysched.verify(right, text.format(wrong), target=RV32)
    assert not pysched.verify(right, right.replace("s0, s1", "s1, s0"), target=RV32)


PUSHED = """.attribute arch, "rv32im_zcmp_zicond"
.globl f
f:  cm.push {{ra, s0-s1}}, -32
    {}
    cm.popret {{ra, s0-s1}}, 32
g:  call f
    lw a0, 0(a0)
    add a0, a0, a0
    li a1, 1
    la a2, g
    ret
"""


@pytest.mark.parametrize(
    ("body", "is_computed"),
    [
        ("lw t0, 16(sp); addi t0, t0, 4; sw t0, 16(sp); addi s0, s0, 4", False),
        ("addi a1, a1, 4; cm.mvsa01 s0, s1; jalr s0", False),
        ("addi a1, a1, 4; czero.eqz a0, a0, a1; jalr a0", False),
        ("addi a1, a1, 4; czero.eqz a0, a1, a0; jalr a0", True),
        ("lw t0, 20(sp); addi t0, t0, 4; sw t0, 20(sp)", True),
        ("addi a1, a1, 4; cm.mvsa01 s0, s1; jalr s1", True),
        ("addi s0, a1, 4; cm.push {ra, s0}, -16; li s0, 0; cm.pop {ra, s0}, 16; jalr s0", True),
        ("addi s1, a1, 4; cm.push {ra, s0}, -16; cm.pop {ra, s0}, 16; jalr s1", True),
    ],
)
def test_a_code_address_is_followed_through_pushes_and_moves(body, is_computed):
    text = PUSHED.format(body)
    reordered = text.replace("add a0, a0, a0\n    li a1, 1", "li a1, 1\n    add a0, a0, a0")
    after = pysched.schedule(text, target=RV32, verify=True).text
    assert (after == text) == is_computed
    assert bool(pysched.verify(text, reordered, target=RV32)) != is_computed


@pytest.mark.parametrize(
    ("build", "flags", "signs"),
    [
        ("gcc-O2", f"-march={PICO} -msave-restore", "sh2add __riscv_save"),
        (
            "clang-O2",
            f"-march={PICO}_zicond_zcb_zcmp -fomit-frame-pointer",
            "lbu cm.push cm.popret",
        ),
    ],
)
@pytest.mark.parametrize("abi", [False, True])
def test_a_compiled_program_keeps_its_result_in_fewer_cycles(tmp_path, build, flags, signs, abi):
    source = corpus.assembly(RV32, build, "json", flags)
    assert all(sign in source.read_text() for sign in signs.split())
    scheduled = pysched.schedule(source, target=RV32, abi=abi, verify=True)
    assert not scheduled.warnings
    library = call("riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32 -print-libgcc-file-name")
    profiles = []
    for text in (source.read_text(), scheduled.text):
        flags = "-mabi=ilp32 -mno-relax"
        (tmp_path / "a.o").write_bytes(pysched.assemble(text, RV32, flags=flags).data)
        corpus.link(RV32, build, tmp_path / "a.o", tmp_path / "a", library.stdout.strip())
        assert pysched.check(tmp_path / "a.o", target=RV32).is_clean
        profiles.append(pysched.run(tmp_path / "a", RV32))
    plain = corpus.link(RV32, build, corpus.assembly(RV32, build, "json"), tmp_path / "plain")
    expected = corpus.outcome(RV32, plain)
    assert [(each.exit_status, each.stdout.decode()) for each in profiles] == [expected] * 2
    assert profiles[1].cycles < profiles[0].cycles


class SlowAlu(rocket.RocketRV32, features="+zba,+zbb,+zbc"):
    @WriteRes(W.IALU, latency=5)
    class Arithmetic: ...

    @ReadAdvance(R.IALU, cycles=1, after=[W.IALU])
    class Bypass: ...


def test_work_that_a_model_does_not_time_is_like_other_work():
    class Counting(SlowAlu):
        @WriteRes(W.CLZ, latency=2)
        class Count: ...

    text = "sh1add a0,a0,a0; clz a0,a0; rori a0,a0,1; clmul a0,a0,a0; add a0,a0,a0"
    assert cycles(SlowAlu, text) == [0, 4, 9, 10, 14]
    assert cycles(Counting, text) == [0, 5, 7, 8, 12]


def test_a_variant_need_not_suit_the_work_that_falls_back_on_it():
    class Nearby(rocket.RocketRV32, features="+zcmp"):
        @WriteRes(W.LDW, latency=9, when="first == 64")
        class FarLoad: ...

    assert cycles(Nearby, "cm.pop {ra}, 16; mv a0, ra") == [0, 2]


def test_a_stored_model_that_predates_the_extensions_has_them(tmp_path):
    document = json.loads(model_json(RV32))
    later = {name for name, each in vars(W).items() if getattr(each, "like", None)}
    assert not {f"Write{name}" for name in later} & set(document["instruction_set"]["writes"])
    for layer in document["layers"]:
        layer["features"] = [each for each in layer["features"] if each["flag"][0] != "z"]
    (tmp_path / "old.json").write_text(json.dumps(document))
    text = f'.attribute arch, "{PICO}"\nf: lw a0,0(a0)\n clz a0,a0\n bseti a1,a1,3\n ret\n'
    after = pysched.schedule(text, target=tmp_path / "old.json", verify=True).text
    assert mnemonics(after) == ["lw", "bseti", "clz", "ret"]


def test_a_file_from_an_earlier_release_has_them():
    stored = Path(__file__).parents[1] / "model" / "stored" / "v1-vocabulary.json"
    text = '.attribute arch, "rv64im_zba_zcmp"\nf: sh1add a0,a0,a0\n cm.popret {ra}, 16\n'
    assert pysched.check(text, target=stored).is_clean


def test_a_kernel_has_the_extensions_of_its_features():
    k = pysched.Kernel("f", RV32, features="+zbb")
    [x] = k.args(i32)
    k.ret(k.sext_b(k.clz(x)))
    assert mnemonics(k.assembly()) == ["clz", "sext.b", "ret"]


def test_analyze_reads_an_object_with_extensions():
    text = f'.attribute arch, "{PICO}_zcmp"\n.globl f\nf: cm.push {{ra}}, -16\n lw a0,0(a0)\n'
    text += " sh2add a0,a0,a0\n cm.popret {ra}, 16\n"
    written, decoded = (
        pysched.analyze(each, RV32) for each in (text, pysched.assemble(text, RV32).data)
    )
    assert not written.notes and not decoded.notes
    assert [each.cycles for each in decoded.functions] == [e.cycles for e in written.functions]
