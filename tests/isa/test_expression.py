"""The parser of effects, with Python's own as the oracle for precedence."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pysched.isa.expression import parse_effect, parse_term

OPERATORS = (
    "+",
    "-",
    "*",
    "&",
    "|",
    "^",
    "<<",
    ">>",
    "==",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "and",
    "or",
)


def _combined(inner):
    return st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("({}{})".format, st.sampled_from(["-", "~", "not "]), inner),
        st.builds("({} if {} else {})".format, inner, inner, inner),
        st.builds("srl({}, {})".format, inner, inner),
        st.builds("mem16[{}]".format, inner),
    )


@given(st.recursive(st.sampled_from(["a", "b_1", "7", "0x1F", "0b10"]), _combined, max_leaves=12))
def test_needless_parentheses_change_nothing(text):
    assert parse_term(ast.unparse(ast.parse(text))) == parse_term(text)


def test_greater_is_less_mirrored():
    assert parse_term("a > -1") == ("lt", ("number", -1), ("name", "a"))


def test_lines_separate_statements_as_semicolons_do():
    lines = "a = (b +\n  1)\nif a < b:\n    pc = c\n"
    assert parse_effect(lines) == parse_effect("a = b + 1; if a < b: pc = c")


@pytest.mark.parametrize(
    "text",
    [
        *("", "a +", "a b", "(a", "a)", "a / b", "a ** b", "a < b < c", "a + not b", "a.b", "1.5"),
        *("a[0]", "f(a=1)", "f(a", "srl(a)", "a if b", "'a'", "a = b", "a\0"),
        pytest.param("(" * 100_000, id="deep"),
        pytest.param("a+" * 100_000 + "a", id="long"),
    ],
)
def test_other_expressions_are_refused(text):
    with pytest.raises(ValueError, match=r"cannot parse|takes 2|more than"):
        parse_term(text)


@pytest.mark.parametrize("text", ["a", "a += 1", "a = b = c", "1 = a", "a, b = c", "if a: b"])
def test_other_statements_are_refused(text):
    with pytest.raises(ValueError, match=r"cannot parse|list of assignments"):
        parse_effect(text)
