"""GNU assembly syntax, in and out."""
