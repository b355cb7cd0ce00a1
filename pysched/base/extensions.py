"""The optional parts of an instruction set, which each file switches on for itself."""

from collections.abc import Mapping

Names = frozenset[str]


def switched(known: Mapping[str, str], names: Names, change: str) -> Names:
    """Apply `"+a -b"`, and then what the extensions that are left imply and exclude."""
    signs = dict.fromkeys(names, "+") | {word[1:]: word[0] for word in change.split()}
    found = [name for name, sign in signs.items() if sign == "+" and name in known]
    excluded = []
    for name in found:
        for word in known[name].split():
            if word[0] == "-":
                excluded.append(word[1:])
            elif word[1:] not in found:
                found.append(word[1:])
    return frozenset(found).difference(excluded)


def meets(names: Names, needs: str) -> bool:
    """Whether `names` has what a row's `extension`, such as `"a b|c"`, asks for."""
    return all(not names.isdisjoint(word.split("|")) for word in needs.split())
