"""Whether a function zeroes a register so that no secret stays in it."""

from pysched.verifier.control_flow import ControlFlow
from pysched.verifier.rules import AbiUnits
from pysched.verifier.words import Word

LONGEST_CHAIN = 32  # of copies of a zero


def wipes_a_register(flow: ControlFlow, convention: AbiUnits, words: list[Word]) -> bool:
    """Whether a zero that nothing reads gets to a return at which the ABI does not need it."""
    undefined = convention.temporaries - convention.results - {convention.return_address}
    returns = flow.returns.get(words[0], [])
    return any(
        _is_left_unread(flow, word, returns)
        for word in (words if returns else ())
        if word.defs and word.defs[0] in undefined and _gives_zero(flow, word)
    )


def _is_left_unread(flow: ControlFlow, word: Word, returns: list[Word]) -> bool:
    unit = word.defs[0]
    later = flow.after([word], lambda each: unit not in each.defs)
    if word in flow.calls or any(unit in each.uses for each in later):
        return False
    holders = [each for each in later if unit not in each.defs]
    if any(flow.calls[each].destination for each in holders if each in flow.calls):
        return False  # it may be an argument of a callee in the file
    direct = flow.after([word], lambda each: unit not in each.defs and each not in flow.calls)
    return any(last is word or (last in direct and unit not in last.defs) for last in returns)


def _gives_zero(flow: ControlFlow, word: Word) -> bool:
    code = flow.code
    for _ in range(LONGEST_CHAIN):
        effect, result = word.effect, code.result(word)
        if not effect or effect.loads or effect.reads_pc or word.is_jump or word.is_barrier:
            return False
        if any(each is not code.terms.zero for each in word.immediates):
            return False
        if not word.uses or (result.op in ("xor", "sub") and len(set(result.args)) == 1):
            return True
        if result.op != "register":
            return False
        while len(earlier := flow.predecessors[word]) == 1 and earlier[0].index < word.index:
            word = earlier[0]
            if result.detail in word.defs:
                break
        else:
            return False
    return False
