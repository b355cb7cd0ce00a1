"""Machine code in: decoding, and object files as assembly text."""
