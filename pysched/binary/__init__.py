"""Machine code in: decoding, and object files as assembly text."""

ELF, ARCHIVE, THIN_ARCHIVE, PS_EXE = b"\x7fELF", b"!<arch>\n", b"!<thin>\n", b"PS-X EXE"


def is_binary(data: bytes) -> bool:
    """Whether `data` starts like an ELF file, an archive or a PlayStation executable."""
    return data.startswith((ELF, ARCHIVE, THIN_ARCHIVE, PS_EXE))
