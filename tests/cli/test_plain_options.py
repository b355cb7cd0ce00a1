"""What is read without argparse is read as argparse would."""

from argparse import ArgumentParser
from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pysched.cli.main import FOR_EACH_FILE
from pysched.cli.plain_options import NotPlainError, PlainParser

FLAGS = """-o -O -j --jobs -I --defsym --features --target --abi -q --quiet -g --memory --exact
    --growth --unroll-factor --format --base -m -G -E -f --json --annotate --targ
    --help -h -- -x""".split()
VALUES = ["", "-", "--", "2", "9", "-1", "a=1", "=b", "a b", "plain", "bin", "arch=x", "-m", "g"]
flags, values = st.sampled_from(FLAGS), st.sampled_from(VALUES)
options = st.one_of(
    st.tuples(flags | values),
    st.tuples(flags, values),
    st.builds(lambda *parts: ("".join(parts),), flags, st.sampled_from(["", "="]), values),
)


def parse(parser, command, words):
    import_module(f"pysched.cli.{command}_command").configure(parser)
    return vars(parser.parse_args(words))


@pytest.mark.parametrize(
    "line",
    [
        "schedule --target r3000a a.s -o b.s",
        "schedule -O3 --abi --target=x --features=-m -j 4 -q a.s b.s -o out --growth 0.5",
        "schedule --target x - -o - --exact=10 -I a -Ib --defsym N=0x10 --memory plain",
        "assemble --target x -march=rv32imc -mno-relax -G0 -EL -fpic a.s -o a.o --base 0x100",
        "check --target x a.s b.o --json",
        "verify --target x --abi a.s -",
        "loops a.s --target x --annotate -o b.s",
    ],
)
def test_usual_lines_are_plain(line):
    command, *words = line.split()
    assert parse(PlainParser(), command, words) == parse(ArgumentParser(), command, words)


@pytest.mark.parametrize("command", FOR_EACH_FILE)
@settings(max_examples=400)
@given(before=st.lists(options, max_size=1), after=st.lists(options, max_size=2))
def test_any_other_is_declined_or_read_alike(command, before, after):
    needed = ["--target", "x", *["-o", "a.o"] * (command == "assemble"), "a.s"]
    needed += ["b.s"] * (command == "verify")
    words = [word for group in (*before, needed, *after) for word in group]
    try:
        ours = parse(PlainParser(), command, words)
    except NotPlainError:
        return
    assert ours == parse(ArgumentParser(), command, words)


@pytest.mark.parametrize(
    "line",
    [
        "check a.s",
        "check --target x",
        "check a.s --target",
        "check a.s --target x b.s",
        "verify --target x a.s",
        "loops --target x a.s b.s",
        "loops --target x a.s --json --annotate",
    ],
)
def test_mistakes_are_left_to_argparse(line):
    command, *words = line.split()
    with pytest.raises(NotPlainError):
        parse(PlainParser(), command, words)
