import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.kernel_programs import check, programs
from support.kernel_runs import SETUPS
from support.tools import TARGETS


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=25)
@given(program=programs(), level=st.sampled_from([2, 3]), encodes=st.booleans())
def test_scheduled_kernels_agree_with_python(name, program, level, encodes):
    check(program, SETUPS[name], level, encodes)


@pytest.mark.parametrize("name", SETUPS)
@settings(max_examples=6)
@given(program=programs())
def test_unscheduled_kernels_agree_with_python_under_every_convention(name, program):
    check(program, SETUPS[name], level=None)
