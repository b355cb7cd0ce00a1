"""Architecture strings, such as `rv64gc` or `rv32i2p1_m2p0`."""

from collections.abc import Iterable

Extensions = dict[str, str]  # each name, with its version. One that has none is not spelt

SPECIFICATIONS = {  # for -misa-spec: the versions that differ from the latest
    "2.2": {
        "i": "2p0",
        "a": "2p0",
        "f": "2p0",
        "d": "2p0",
        "q": "2p0",
        "zicsr": "",
        "zifencei": "",
    },
    "20190608": {"a": "2p0"},
    "20191213": {},
}
# Those that have rows, each with what it implies and excludes among them. Version 2.2 of the
# specification had the CSR instructions and `fence.i` in its base.
KNOWN = dict.fromkeys((
    "i", "e", "zicsr", "zifencei", "zmmul", "zaamo", "zalrsc", "zca", "zcf", "zcd", "zba", "zbb",
    "zbc", "zbs", "zbkb", "zbkc", "zicond", "zihintpause", "zihintntl", "zicbop",
), "") | {
    "m": "+zmmul", "a": "+zaamo +zalrsc", "f": "+zicsr", "d": "+f", "zfinx": "+zicsr -f -d",
    "zcb": "+zca", "zcmp": "+zca -zcd", "g": "+m +a +d +zifencei", "2.2": "+zicsr +zifencei",
}  # fmt: skip
WITH_C = "+zca +zcf +zcd"

_ORDER = "eigmafdqlcbkjtpvnh"
_VERSIONS = {
    "2.2": "",
    "g": "",
    "i": "2p1",
    "e": "1p9",
    "a": "2p1",
    "f": "2p2",
    "d": "2p2",
    "q": "2p2",
    "ztso": "0p1",
}
_IMPLIED = {
    "g": "i m a f d zicsr zifencei", "e": "", "m": "zmmul", "q": "d", "d": "f", "f": "zicsr",
    "h": "zicsr", "zfh": "zfhmin", "zfhmin": "f", "v": "zve64d zvl128b", "zve64d": "d zve64f",
    "zve64f": "zve32f zve64x", "zve64x": "zve32x zvl64b", "zve32f": "f zve32x", "zve32x": "zvl32b",
    "b": "zba zbb zbs", "zfa": "f", "zfinx": "zicsr", "zdinx": "zfinx", "zqinx": "zdinx",
    "zhinx": "zhinxmin", "zhinxmin": "zfinx", "zk": "zkn zkr zkt",
    "zkn": "zbkb zbkc zbkx zkne zknd zknh", "zks": "zbkb zbkc zbkx zksed zksh", "zcb": "zca",
    "zcf": "zca f", "zcd": "zca d", "zcmp": "zca", "zcmt": "zca zicsr", "zce": "zcb zcmp zcmt",
    "zicntr": "zicsr", "zihpm": "zicsr", "zabha": "zaamo", "zacas": "zaamo", "smaia": "ssaia",
    "smstateen": "ssstateen",
    **dict.fromkeys(("smepmp", "ssaia", "sscofpmf", "ssstateen", "sstc"), "zicsr"),
    **{f"zvl{64 << n}b": f"zvl{32 << n}b" for n in range(11)},
}  # fmt: skip


def parse(text: str, specification: str = "20191213") -> tuple[int, Extensions]:
    """Return the width and the extensions that `text` names. Raises ValueError."""
    if text[:4] not in ("rv32", "rv64") or text[4:5] not in ("e", "i", "g"):
        raise ValueError(f"`{text}` is not an architecture, such as rv32imac")
    extensions: Extensions = {}
    for group in text[4:].split("_"):
        _add_group(extensions, group, SPECIFICATIONS[specification])
    if "zce" in extensions and "f" in extensions and text[2:4] == "32":
        _add(extensions, "zcf", {})
    if "zfinx" in extensions and "f" in extensions:
        raise ValueError("zfinx cannot be combined with f")
    if "zcmp" in extensions and ("zcd" in extensions or {"c", "d"} <= extensions.keys()):
        raise ValueError("zcmp cannot be combined with zcd, or with both c and d")
    return int(text[2:4]), extensions


def changed(extensions: Extensions, changes: str, specification: str = "20191213") -> Extensions:
    """Apply the operands of `.option arch`: `+a, -b`, or a whole string."""
    extensions = dict(extensions)
    for change in "".join(changes.split()).split(","):
        if change.startswith("+"):
            _add_group(extensions, change[1:], SPECIFICATIONS[specification])
        elif change.startswith("-"):
            extensions.pop(change[1:], None)
        else:
            extensions = parse(change, specification)[1]
    for name in list(extensions):  # what another implies cannot be taken away
        _add(extensions, name, SPECIFICATIONS[specification])
    return extensions


def spell(xlen: int, extensions: Extensions) -> str:
    def rank(name: str) -> tuple[int, int, str]:
        kind = "zsx".find(name[0]) if len(name) > 1 else -1
        return kind, _ORDER.find(name[0] if kind < 0 else name[1]) if kind < 1 else 0, name

    names = sorted(filter(extensions.get, extensions), key=rank)
    return f"rv{xlen}" + "_".join(name + extensions[name] for name in names)


def has_short_forms(extensions: Extensions) -> bool:
    return "c" in extensions or "zca" in extensions


def with_usual(names: Iterable[str]) -> Extensions:
    """Return those of `names` that have rows, and all usual extensions that can go with them."""
    known = {name for name in names if name in KNOWN or name == "c"} - {"e"}
    known |= {"i", "m", "a", "f", "zicsr", "zifencei"} | (set() if "zcmp" in known else {"d"})
    known -= {"f", "d", "zcf", "zcd"} if "zfinx" in known else set()
    known -= {"c", "zcd"} if {"zcmp", "d"} <= known else set()
    return changed({}, ",".join(f"+{name}" for name in known))


def switches(statement: str, xlen: int) -> str:
    """Return the modes and extensions that a directive changes, as `"+a -b"`."""
    head, _, text = statement.partition(",")
    if head.split()[1:] not in (["arch"], ["5"], ["Tag_RISCV_arch"]):
        return ""
    words = []
    for change in "".join(text.split()).strip('"').split(","):
        if change.startswith("-"):
            words += ["-compress", "-zca"] if change in ("-c", "-zca") else []
            words += [change] * (change[1:] in KNOWN)
            continue
        if change.startswith("+"):
            extensions = changed({}, change)
        else:
            width, extensions = parse(change)
            if width != xlen:
                raise ValueError(f"this file is for RV{width}, but the target is RV{xlen}")
            words += [f"-{name}" for name in (*KNOWN, "compress") if name != "2.2"]
            words.append("+embedded" if "e" in extensions else "-embedded")
        words += [f"+{name}" for name in extensions if name in KNOWN]
        words += ["+compress"] * has_short_forms(extensions) + WITH_C.split() * ("c" in extensions)
    return " ".join({word[1:]: word for word in words}.values())


def switches_of_rv32(statement: str) -> str:
    return switches(statement, 32)


def switches_of_rv64(statement: str) -> str:
    return switches(statement, 64)


def _add_group(extensions: Extensions, group: str, versions: Extensions) -> None:
    if group == "2.2":  # not GNU's: how -misa-spec reaches the scheduler
        extensions[group], group = "", ""
    while group:
        if group[0] in "zsx":
            name = group.rstrip("0123456789")
            if name != group and name.endswith("p") and name[-2:-1].isdigit():
                name = name[:-1].rstrip("0123456789")
            if len(name) < 2 or not (name.isalnum() and name.islower()):
                raise ValueError(f"unknown extension `{group}`")
            version, group = group[len(name) :], ""
        elif group[0] in _ORDER:
            rest = group[1:].lstrip("0123456789")
            if rest != group[1:] and rest.startswith("p") and rest[1:2].isdigit():
                rest = rest[1:].lstrip("0123456789")
            name, version, group = group[0], group[1 : len(group) - len(rest)], rest
        else:
            raise ValueError(f"unknown extension `{group}`")
        version += "p0" * version.isdigit()
        _add(extensions, name, versions, "" if name == "g" else version)


def _add(extensions: Extensions, name: str, versions: Extensions, version: str = "") -> None:
    if version or name not in extensions:
        is_second = name in ("m", "c", "zicsr", "zifencei", "zihintpause", "zicntr", "zihpm")
        latest = _VERSIONS.get(name, "2p0" if is_second else "1p0")
        extensions[name] = version or versions.get(name, latest)
    is_old_base = name == "i" and extensions[name] == "2p0"
    for implied in ("zicsr zifencei" if is_old_base else _IMPLIED.get(name, "")).split():
        _add(extensions, implied, versions)
