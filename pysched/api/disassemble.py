"""Turning machine code into assembly."""

import os

from pysched.api.source import FilePath, load
from pysched.disassembler import is_binary
from pysched.disassembler.containers import flat_image, images
from pysched.disassembler.listing import Listing
from pysched.errors import Location, PyschedError
from pysched.tables.lookup import TargetLike, load_target


def disassemble(
    source: bytes | str | os.PathLike[str],
    *,
    target: TargetLike,
    features: str = "",
    base: int | None = None,
    big_endian: bool = False,
    everything: bool = False,
    name: str = "",
) -> str:
    """Return the code in `source` as assembly that gives the same bytes again.

    `source` is the bytes or the path of an ELF file, an archive, a PS-EXE or a flat image. `base`
    and `big_endian` describe a flat image; with `base`, any input is taken for one. A PS-EXE does
    not tell code from data, so only what looks like code is decoded, unless `everything` is set.
    """
    processor = load_target(target, features)
    data, name = load(FilePath(source) if isinstance(source, str) else source, name)
    if base is not None or not is_binary(data):
        found = [flat_image(processor, data, name, base or 0, big_endian)]
    elif big_endian:
        raise PyschedError("only a flat image takes a byte order", Location(name))
    else:
        found = list(images(processor, data, name))
    comment = processor.model.isa.syntax.comment
    texts = []
    for image in found:
        listing = Listing(processor, image, False, everything or not image.mixes_data)
        title = "" if image.name == name else f"{comment} {ascii(image.name)[1:-1]}\n"
        texts.append(title + listing.text.decode())
    return "\n".join(texts)
