"""Architecture strings, such as `rv64gc` or `rv32i2p1_m2p0`."""

Extensions = dict[str, str]  # each name, with its version

_ORDER = "eigmafdqlcbkjtpvnh"
_VERSIONS = {"i": "2p1", "e": "1p9", "a": "2p1", "f": "2p2", "d": "2p2", "q": "2p2", "ztso": "0p1"}
_IMPLIED = {
    "g": "i m a f d zicsr zifencei", "e": "", "m": "zmmul", "q": "d", "d": "f", "f": "zicsr",
    "h": "zicsr", "zfh": "zfhmin", "zfhmin": "f", "v": "zve64d zvl128b", "zve64d": "d zve64f",
    "zve64f": "zve32f zve64x", "zve64x": "zve32x zvl64b", "zve32f": "f zve32x", "zve32x": "zvl32b",
    "zvl128b": "zvl64b", "zvl64b": "zvl32b",
}  # fmt: skip


def parse(text: str) -> tuple[int, Extensions]:
    """Return the width and the extensions that `text` names. Raises ValueError."""
    if text[:4] not in ("rv32", "rv64") or text[4:5] not in ("e", "i", "g"):
        raise ValueError(f"`{text}` is not an architecture, such as rv32imac")
    extensions: Extensions = {}
    for group in text[4:].split("_"):
        _add_group(extensions, group)
    return int(text[2:4]), extensions


def changed(extensions: Extensions, changes: str) -> Extensions:
    """Apply the operands of `.option arch`: `+a, -b`, or a whole string."""
    extensions = dict(extensions)
    for change in "".join(changes.split()).split(","):
        if change.startswith("+"):
            _add_group(extensions, change[1:])
        elif change.startswith("-"):
            extensions.pop(change[1:], None)
        else:
            extensions = parse(change)[1]
    return extensions


def spell(xlen: int, extensions: Extensions) -> str:
    def rank(name: str) -> tuple[int, int, str]:
        kind = "zsx".find(name[0]) if len(name) > 1 else -1
        return kind, _ORDER.find(name[0] if kind < 0 else name[1]) if kind < 1 else 0, name

    return f"rv{xlen}" + "_".join(name + extensions[name] for name in sorted(extensions, key=rank))


def has_short_forms(extensions: Extensions) -> bool:
    return "c" in extensions or "zca" in extensions


def compresses(statement: str, xlen: int) -> bool | None:
    """Whether short forms are on after a directive, or None if it does not say."""
    head, _, text = statement.partition(",")
    if head.split()[1:] not in (["arch"], ["5"], ["Tag_RISCV_arch"]):
        return None
    text = text.strip().strip('"')
    if text.startswith("rv"):
        width, extensions = parse(text)
        if width != xlen:
            raise ValueError(f"this file is for RV{width}, but the target is RV{xlen}")
        return has_short_forms(extensions)
    if has_short_forms(changed({}, text)):
        return True
    return None if "c" in changed({"c": ""}, text) else False


def _add_group(extensions: Extensions, group: str) -> None:
    while group:
        if group[0] in "zsx":
            name = group.rstrip("0123456789")
            if name != group and name.endswith("p") and name[-2:-1].isdigit():
                name = name[:-1].rstrip("0123456789")
            version, group = group[len(name) :], ""
        elif group[0] in _ORDER:
            rest = group[1:].lstrip("0123456789")
            if rest != group[1:] and rest.startswith("p") and rest[1:2].isdigit():
                rest = rest[1:].lstrip("0123456789")
            name, version, group = group[0], group[1 : len(group) - len(rest)], rest
        else:
            raise ValueError(f"unknown extension `{group}`")
        _add(extensions, name, version + "p0" if version.isdigit() else version)


def _add(extensions: Extensions, name: str, version: str = "") -> None:
    if name != "g" and (version or name not in extensions):
        is_second = name in ("m", "c", "zicsr", "zifencei", "zihintpause")
        extensions[name] = version or _VERSIONS.get(name, "2p0" if is_second else "1p0")
    is_old_base = name == "i" and extensions[name] == "2p0"
    for implied in ("zicsr zifencei" if is_old_base else _IMPLIED.get(name, "")).split():
        _add(extensions, implied)
