import pysched


def test_one_word_may_fill_a_delay_slot():
    source = ".abicalls\n.set noreorder\nf: beq $6,$0,1f\n.cprestore 16\n1: jr $31\nnop\n"
    assert pysched.check(source, target="r3000a").is_clean
