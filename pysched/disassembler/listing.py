"""A binary as assembly text, with the way back from its lines to places in the binary."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise

from pysched.disassembler.containers import images
from pysched.disassembler.discover import Discovery
from pysched.disassembler.image import Image
from pysched.disassembler.labels import Labels, symbol_text
from pysched.disassembler.symbolic_operands import Relocations
from pysched.disassembler.text import Writer
from pysched.errors import Diagnostic, Location
from pysched.program.program import Program
from pysched.reader.decoder import Decoder, decoder_for
from pysched.reader.read import read
from pysched.tables.target import Target
from pysched.tables.variants import variant_after

_ADDRESS = re.compile(rb" ([0-9a-f]{8,}):")


class Listing:
    """The code of one image. An assembler takes `text` word for word: it fills and pads nothing.

    With `for_reader`, data is left out. With `everything`, all that the file does not call data
    is decoded.
    """

    def __init__(self, target: Target, image: Image, for_reader: bool, everything: bool) -> None:
        self.name, self._sections, self._target = image.name, image.sections, target
        decoder = decoder_for(target, image.big_endian, variant_after(target, image.extensions))
        relocations = Relocations(target, image)
        offsets: dict[int, list[int]] = {}
        for number, offset in image.taken:
            offsets.setdefault(number, []).append(offset)
        surveys = [
            _survey(decoder, image, number, relocations, offsets.get(number, []), everything)
            for number in range(len(image.sections))
        ]
        labels = Labels(target, image, surveys)
        notes = [relocations.texts(n, discovery, labels) for n, discovery in enumerate(surveys)]
        for number, (operands, _) in enumerate(notes):
            operands |= labels.destinations(number)
        taken = [name for place in image.taken if for_reader and (name := labels.at(*place))]
        writer, modes = _writer(target, decoder, for_reader)
        header = [f"\t{image.extensions}\n"] * bool(image.extensions) + [modes]
        # These stay local only if they are declared.
        header += [f"\t.section {symbol_text(name)}\n" for name in relocations.data_sections()]
        chunks = ["".join(header).encode()]
        for number, section in enumerate(image.sections):
            name = symbol_text(section.name or ".text")
            lines = writer.write(surveys[number], labels.lines[number], *notes[number])
            chunks.append(f'\n\t.section {name}, "ax"\n'.encode() + lines if lines else b"")
        self._ends = list(accumulate(map(len, chunks)))  # of the header, and of each section
        if taken:
            chunks.append(f"\t.data\n\t.4byte\t{', '.join(taken)}\n".encode())
        self.text = b"".join(chunks)

    def program(self) -> Program:
        """Read `text`, in which all that is left as data is data."""
        return read(self._target, self.text, self.name)

    def place(self, line: int) -> Location:
        """Return where a line of `text` comes from. A label is where its instruction is."""
        found = self._find(line)
        if found is None:
            return Location(self.name)
        return Location(f"{self.name}:{found[0] and f'{found[0]}+'}{found[1]:#x}")

    def offset(self, line: int) -> int | None:
        """Return the number in `place`: an offset into a section, or an address."""
        found = self._find(line)
        return found[1] if found else None

    def _find(self, line: int) -> tuple[str, int] | None:
        number = bisect_right(self._first_lines, line) - 1
        if 0 <= number < len(self._sections):
            section = self._sections[number]
            for index in range(line - 1, self._first_lines[number + 1] - 1):
                if found := _ADDRESS.search(self._lines[index]):
                    offset = int(found[1], 16) - (section.address if section.name else 0)
                    return section.name, offset
        return None

    def placed(self, diagnostic: Diagnostic) -> Diagnostic:
        """Return `diagnostic` about `text` as one about the binary."""
        return diagnostic._replace(
            location=self.place(diagnostic.location.line if diagnostic.location else 0),
            notes=tuple((self.place(where.line), text) for where, text in diagnostic.notes),
        )

    @cached_property
    def _first_lines(self) -> list[int]:
        counts = (self.text.count(b"\n", *span) for span in pairwise([0, *self._ends]))
        return [1 + total for total in accumulate(counts)]

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.text.split(b"\n")


def listings(target: Target, data: bytes, name: str) -> Iterator[Listing]:
    """Yield the code of an ELF file or a PS-EXE, or of each member of an archive, to be read."""
    for image in images(target, data, name):
        yield Listing(target, image, for_reader=True, everything=False)


def _survey(
    decoder: Decoder,
    image: Image,
    number: int,
    relocations: Relocations,
    taken: list[int],
    everything: bool,
) -> Discovery:
    section = image.sections[number]
    discovery = Discovery(decoder, section.data, section.address)
    functions = [each for each in section.symbols if each.kind == "function"]
    for start, end in section.data_ranges:
        discovery.declare_data(start, end, unless_run=True)
    relocations.declare(number, discovery)
    for function in functions:
        discovery.sweep(function.offset, function.offset + function.size, True)
    if everything:
        discovery.sweep(0, len(section.data), False)
        return discovery
    for function in functions:
        discovery.follow(function.offset, is_certain=True)
    for offset in section.entries:
        discovery.follow(offset, is_certain=False)
    labelled = {*taken, *(each.offset for each in section.symbols)}
    for offset in sorted(each for each in labelled if 0 <= each < len(section.data)):
        discovery.try_label(offset)
    discovery.guess()
    return discovery


def _writer(target: Target, decoder: Decoder, for_reader: bool) -> tuple[Writer, str]:
    """Return it with the lines that set the modes which it starts in."""
    if "listing" not in target.derived:
        compress = _switch(target, "-compress"), _switch(target, "+compress")
        modes = "".join(_switch(target, mode) for mode in ("-reorder", "-temporary", "-compress"))
        target.derived["listing"] = compress, _remarks(target), modes
    compress, remarks, modes = target.derived["listing"]
    return Writer(decoder, compress, remarks, for_reader), modes


def _switch(target: Target, change: str) -> str:
    """Return the line that makes one change of mode, or nothing if the target has no such mode."""
    switches = target.model.isa.syntax.switches
    found = (text for text, each in switches.items() if each.partition(" ")[0] == change)
    return next((f"\t{text}\n" for text in found), "")


def _remarks(target: Target) -> dict[int, str]:
    """Rows that only an operand's value tells apart are named after their kind of work."""
    ops = target.model.isa.ops
    shapes = Counter((op.mnemonic, op.format) for op in ops if op.when)
    return {
        row: f" {op.write.name.removeprefix('Write').lower()}"
        for row, op in enumerate(ops, 1)
        if op.when and shapes[op.mnemonic, op.format] > 1
    }
