"""Whether a function zeroes a register so that no secret stays in it."""

from collections.abc import Iterable

from pysched.verifier.control_flow import ControlFlow
from pysched.verifier.rules import AbiUnits
from pysched.verifier.words import Word

PROTECTOR = "__stack_chk_"  # its canary is a secret


def has_protector(words: Iterable[Word]) -> bool:
    return any(word.symbol and str(word.symbol.detail).startswith(PROTECTOR) for word in words)


def wipes_a_register(flow: ControlFlow, convention: AbiUnits, words: list[Word]) -> bool:
    """Whether a zero that nothing reads gets to an exit at which the ABI does not need it."""
    if has_protector(words):
        return True
    undefined = convention.temporaries - {convention.return_address}
    exits = {w: undefined - convention.arguments for w in words if w in flow.tail_calls}
    for word in exits:  # a jump through a register may stay in the function, or return from it
        exits[word] -= frozenset() if flow.tail_calls[word] else convention.first_results
    exits |= dict.fromkeys(flow.returns.get(words[0], ()), undefined - convention.first_results)
    return any(_is_left_unread(flow, word, exits) for word in _zeroing(flow, words))


def _is_left_unread(flow: ControlFlow, word: Word, exits: dict[Word, frozenset[int]]) -> bool:
    unit = word.defs[0]

    def keeps(each: Word) -> bool:
        return unit not in each.defs and each not in flow.calls

    later = flow.while_held([word], [unit])
    if word in flow.calls or any(unit in each.uses or each.is_barrier for each in later):
        return False
    holders = [each for each in (word, *later) if each is word or unit not in each.defs]
    callees = [
        flow.tail_calls.get(each) or flow.calls.get(each, word).destination for each in holders
    ]
    if any(callees):
        return False  # it may be an argument of a callee in the file
    return any(
        unit in exits.get(each, ()) for each in (word, *filter(keeps, flow.after([word], keeps)))
    )


def _zeroing(flow: ControlFlow, words: list[Word]) -> list[Word]:
    """Return the words that make a zero, or may copy one."""
    code = flow.code
    plain = {
        word: code.result(word)
        for word in words
        if word.defs and word.effect and not (word.effect.loads or word.effect.reads_pc)
        if not (word.is_jump or word.is_barrier)
        if all(each is code.terms.zero for each in word.immediates)
        or (word.effect.inputs and code.result(word).op == "opaque")  # a conversion, with its mode
    }
    found = [
        word
        for word, result in plain.items()
        if not word.uses
        or (result.op == "and" and code.terms.zero in result.args)
        or (result.op in ("xor", "sub") and len(set(result.args)) == 1)
    ]
    for word in found:
        later = flow.while_held([word], word.defs)
        found += [w for w in plain if w in later and w.uses == word.defs and w not in found]
    return found
