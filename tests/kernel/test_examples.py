import os
import re
import runpy
import sys
from pathlib import Path

import pytest
from support.kernel_runs import SETUPS, run
from support.tools import TARGETS, call

import pysched

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
PRINTS = {
    "chacha20": "chacha20_block:",
    "ntt": "ntt_layers:",
    "sha256": "sha256_block:",
    "custom_instruction": "mac\t",
    "dot_product": "# rocket-rv64",
    "fir_filter": "# rocket-rv64",
    "gte_transform": "k.rtpt()",
    "matrix_multiply": "# rocket-rv64",
    "what_if": "multiply-in-8",
    "wren": "hazards left: 0",
}
CALLS = {
    "dot_product": ("dot", "for (int n = -1; n < 40; n++) out[n + 1] = F(in, in + 600, n)"),
    "fir_filter": ("fir", "for (int n = -1; n < 20; n++) F(out + 12 * (n + 1), in, in + 600, n)"),
    "matrix_multiply": ("multiply", "F(out, in, in + 600)"),
}


def example(name):
    return runpy.run_path(EXAMPLES / f"{name}.py")


@pytest.mark.parametrize("name", PRINTS)
def test_each_example_runs_without_arguments(name):
    path = os.pathsep.join([*os.environ.get("PYTHONPATH", "").split(), str(EXAMPLES)])
    environment = {**os.environ, "PYTHONPATH": path}  # the checked build sets PYTHONSAFEPATH
    assert PRINTS[name] in call(sys.executable, EXAMPLES / f"{name}.py", env=environment).stdout


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CALLS)
def test_the_kernels_compute_what_their_c_does(name, target):
    function, statement = CALLS[name]
    kernel = example(name)["build"](target)
    source = f"""
        #define {function} reference
        #include "{ROOT / "bench/corpus/kernels/plain.c"}"
        #undef {function}
        int in[1200], out[576];
        void attempt(int (*F)()) {{
            for (int n = 0; n < 576; n++) out[n] = n;
            {statement};
            put(out, sizeof out);
        }}
        int {function}(), guarded();
        __asm__(".globl kernel; kernel: j {function}");
        void test(void) {{
            for (int n = 1; n < 1200; n++) in[n] = in[n - 1] * 1103515245u + 12345;
            attempt(guarded), attempt(reference);
        }}
    """
    for code in (kernel.assembly(), kernel.object()):
        output = run(SETUPS[target], code, source)
        assert len(output) == 2 * 4 * 576
        assert output[: 4 * 576] == output[4 * 576 :]


def test_the_gte_kernel_names_its_commands_and_has_no_hazard():
    text = example("gte_transform")["build"]().assembly(comments=False)
    assert "cop2\t0x0280030\t# rtpt\n" in text
    assert not pysched.check(text, target="r3000a").findings


def test_the_custom_instruction_is_encoded_as_gnu_as_would(tmp_path):
    kernel = example("custom_instruction")["build"]()
    text = kernel.assembly(comments=False).replace("mac\t", ".insn r 0x0B, 0, 0, ")
    (tmp_path / "k.s").write_text(text)
    call("riscv64-unknown-elf-as -march=rv32im", tmp_path / "k.s", "-o", tmp_path / "k.o")
    call("riscv64-unknown-elf-objcopy -O binary -j .text", tmp_path / "k.o", tmp_path / "k.bin")
    assert kernel.code() == (tmp_path / "k.bin").read_bytes()


def run_wren(code, registers, memory):
    """Execute Wren's machine code, load delay included, until it returns."""
    pc, arriving = 0, {}
    while True:
        word = int.from_bytes(code[pc : pc + 4], "little")
        opcode, d, imm = word & 255, word >> 8 & 15, (word >> 16 ^ 0x8000) - 0x8000
        rd, ra, rb = registers[d], registers[word >> 12 & 15], registers[word >> 16 & 15]
        registers.update(arriving)
        arriving = {d: memory[(ra + imm) // 4]} if opcode == 6 else {}
        results = {0: ra + imm, 2: ra + rb, 5: ra * rb}
        if opcode in results and d:
            registers[d] = results[opcode]
        if opcode == 13:
            return registers[1]
        pc += imm * 4 if {8: rd == ra, 9: rd != ra, 10: rd < ra, 11: rd >= ra}.get(opcode) else 4


@pytest.mark.parametrize("count", [0, 1, 5])
def test_the_new_instruction_set_assembles_to_code_that_works(count):
    registers = dict.fromkeys(range(16), 0) | {2: count}
    values = [3, -4, 5, 6, 7]
    code = example("wren")["build"]().code()
    assert run_wren(code, registers, values) == sum(value**2 for value in values[:count])


@pytest.mark.parametrize("page", ["kernels.md", "adding-a-target.md"])
def test_the_manuals_python_runs(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (tmp_path / "page.py").write_text("\n".join(blocks))
    assert "sum_of_squares:" in call(sys.executable, "page.py", cwd=tmp_path).stdout
