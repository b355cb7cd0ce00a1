"""Models as JSON. Loading one runs no code from the file."""

from pysched.model.stored.load import from_json
from pysched.model.stored.save import to_json

__all__ = ["from_json", "to_json"]
