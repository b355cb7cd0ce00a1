"""The models that come from LLVM, against llvm-mca. bench/conformance/ has a longer run."""

import pytest
from support.llvm_mca import (
    PROCESSORS,
    our_cycles,
    random_blocks,
    report,
    their_cycles,
    timed_ops,
    written,
)

from pysched import load_target


@pytest.mark.parametrize("processor", PROCESSORS)
def test_total_cycles_on_random_blocks(processor):
    blocks = list(random_blocks(processor, 500, seed=0))
    assert our_cycles(processor, blocks, 10) == their_cycles(processor, blocks, 10)


@pytest.mark.parametrize("processor", PROCESSORS)
def test_the_comparison_notices_a_missing_rule(processor):
    blocks = list(random_blocks(processor, 20, seed=0))
    assert our_cycles(processor, blocks, 10, features="") != their_cycles(processor, blocks, 10)


@pytest.mark.parametrize("processor", ["rocket-rv32", "rocket-rv64"])
def test_the_table_for_every_instruction(processor):
    model, ops = load_target(processor).model, timed_ops(processor)
    block = "".join(f"{written(op, iter(range(4)))}\n" for op in ops)
    whole = report(processor, [block], "--instruction-tables=normal")
    region, units = whole["CodeRegions"][0], whole["TargetInfo"]["Resources"]
    holds = [{} for _ in ops]
    for use in region["ResourcePressureView"]["ResourcePressureInfo"]:
        if use["InstructionIndex"] < len(ops):
            unit = units[use["ResourceIndex"]].removeprefix("RocketUnit")
            holds[use["InstructionIndex"]][unit] = (0, use["ResourceUsage"])
    rows = zip(ops, region["InstructionInfoView"]["InstructionList"], holds, strict=True)
    theirs = {op.mnemonic: (row["Latency"], row["NumMicroOpcodes"], held) for op, row, held in rows}
    entries = {op.mnemonic: model.timings_of(op)[-1] for op in ops}
    assert {key: (e.latency, e.micro_ops, e.holds) for key, e in entries.items()} == theirs


@pytest.mark.parametrize("processor", PROCESSORS)
def test_every_operand_of_every_instruction_after_each_kind_of_producer(processor):
    producers = ["add a{},s0,s0", "lb a{},0(s0)", "feq.s a{},fs0,fs0", "fadd.d fa{},fs0,fs0"]
    blocks = [
        f"{producer.format(position)}\n{written(op, iter(range(4)))}\n"
        for op in timed_ops(processor)
        for producer in producers
        for position in range(min(4, len(op.format.operands)))
    ]
    assert our_cycles(processor, blocks, 2) == their_cycles(processor, blocks, 2)
