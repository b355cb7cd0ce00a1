"""The quick layouts give what rich's own do."""

from io import StringIO

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console
from rich.text import Text

from pysched.report.console import table
from pysched.report.long_output import LongTable, StyledLines

HEADINGS = "", ">cycles", "cause"
WORDS = st.text("ab %[\N{CJK UNIFIED IDEOGRAPH-6F22}", max_size=50).map(str.rstrip)


def printed(renderable, width, **options):
    console = Console(file=StringIO(), width=width, markup=False, highlight=False, **options)
    console.print(renderable)
    return console.file.getvalue()


@settings(max_examples=40)
@given(
    st.lists(st.tuples(WORDS, st.integers(0, 10**8).map(str), WORDS), min_size=1, max_size=5),
    st.integers(40, 120),
)
def test_a_long_table_is_laid_out_like_a_short_one(rows, width):
    short = table(*HEADINGS)
    for row in rows:
        short.add_row(*row)
    assert printed(LongTable(HEADINGS, rows), width) == printed(short, width)


@settings(max_examples=40)
@given(WORDS, WORDS, st.integers(20, 100), st.sampled_from([None, "standard"]))
def test_lines_are_styled_and_folded_like_text(first, second, width, colours):
    line, options = [(first, "red"), (second, "bold")], {"color_system": colours}
    ours = printed(StyledLines([line]), width, **options)
    assert ours == printed(Text.assemble(*line), width, **options)
