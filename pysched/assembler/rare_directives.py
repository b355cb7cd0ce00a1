"""The directives that are rare enough to be obeyed in Python."""

import os

from pysched.assembler.dwarf_files import FileTable
from pysched.assembler.sections import Sections
from pysched.errors import Diagnostic
from pysched.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from pysched.assembler.cfi import Frames

_MERGED_STRINGS = 0x30
_HIDDEN = 2


class Listener:
    def __init__(self, sections: Sections) -> None:
        self.sections, self.unit = sections, sections.unit
        self.source_names: list[bytes] = []  # for the symbol table
        self.files = FileTable()
        self.frames: Frames | None = None
        self._has_comment = False
        self._versions: list[tuple[int, str, str]] = []

    def obey(self, directive: str, operands: str) -> None:
        try:
            if directive.startswith(".cfi_"):
                (self.frames or self._start_frames()).obey(directive[5:], operands)
            elif directive == ".file":
                self._name_file(operands)
            elif directive == ".ident":
                self._identify(operands)
            elif directive == ".symver":
                self._take_version(operands)
            elif directive in (".warning", ".print"):
                text = os.fsdecode(b"".join(self.unit.strings(operands)[0]))
                self.unit.warnings.append(Diagnostic("warning", text, self.unit.location()))
            else:
                self.unit.format.read(self.sections, directive, operands)
        except ValueError as error:
            raise self.unit.error(str(error)) from None

    def name_versions(self) -> None:
        """Obey each `.symver`, now that it is known which symbols are defined."""
        for symbol, name, treatment in self._versions:
            is_defined = self.unit.is_defined(symbol)
            if "@@" in name and "@@@" not in name and not is_defined:
                raise self.unit.error(f"the default version {name} is not defined in this file")
            replaces = "@@@" in name or treatment == "remove" or not is_defined
            self.unit.add_name(symbol, name.replace("@@@", "@@" if is_defined else "@"), replaces)
        for symbol, _, treatment in self._versions:
            if treatment == "hidden":
                self.unit.add_other(symbol, _HIDDEN)
            elif treatment == "local":
                self.unit.make_local(symbol)

    def _take_version(self, operands: str) -> None:
        own, name, treatment, *_ = [word.strip(' \t"') for word in f"{operands},,".split(",")]
        if not own or "@" not in name or treatment not in ("", "local", "hidden", "remove"):
            raise ValueError("expected `symbol, name@VERSION`, and perhaps local, hidden or remove")
        self._versions.append((self.unit.symbol(own), name, treatment))

    def _start_frames(self) -> "Frames":
        from pysched.assembler.cfi import Frames

        self.frames = Frames(self.sections)
        return self.frames

    def _name_file(self, operands: str) -> None:
        number, quote, rest = operands.partition('"')
        names, checksum = self.unit.strings(quote + rest)
        if not 1 <= len(names) <= 2:
            raise ValueError("expected a file's name in quotes")
        if number:
            self.files.add(self.unit.number(number), names, checksum.removeprefix("md5").strip())
        is_first = not self.source_names and len(self.files.entries) == 1
        if not number or (is_first and self.unit.format.names_first_file):
            self.source_names.append(names[-1])

    def _identify(self, operands: str) -> None:
        previous = self.unit.stream
        comment = self.sections.named(".comment", flags=_MERGED_STRINGS, entry_size=1)
        text = b"".join(self.unit.strings(operands)[0]) + b"\0"
        self.sections.add(comment, text if self._has_comment else b"\0" + text)
        self._has_comment = True
        self.unit.stream = previous
