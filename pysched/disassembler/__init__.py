"""Machine code in: decoding, and object files as assembly text."""

from pysched.tables.lookup import image_formats

ELF, ARCHIVE, THIN_ARCHIVE = b"\x7fELF", b"!<arch>\n", b"!<thin>\n"
_SIGNS = (ELF, ARCHIVE, THIN_ARCHIVE, *(row[0] for row in image_formats().values()))


def is_binary(data: bytes) -> bool:
    """Whether `data` starts like an ELF file, an archive or a target's own kind of executable."""
    return data.startswith(_SIGNS)
