import pysched
from pysched.verifier import objections


def test_a_proof_that_takes_too_long_is_not_a_success(monkeypatch):
    code = "f: lw a0, 0(a0)\nadd a0, a0, a0\nret\n"
    assert pysched.verify(code, code, target="rocket-rv32")
    monkeypatch.setattr(objections, "LEAST_EFFORT", 10)
    monkeypatch.setattr(objections, "EFFORT_PER_WORD", 0)
    outcome = pysched.verify(code, code, target="rocket-rv32")
    assert outcome.status == "not proved"
    assert "given up" in outcome.diagnostics[0].message
