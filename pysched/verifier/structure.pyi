from pysched.verifier.product import Product
from pysched.verifier.words import Word

def flaws_of(product: Product) -> list[tuple[bool | None, str, Word | None, Word]]: ...
