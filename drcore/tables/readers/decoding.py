"""From the bytes of a text file to UTF-8."""

from bs4.dammit import UnicodeDammit

from drcore.errors import InputError


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    """The text in UTF-8 with no byte-order mark, and a note if its encoding was a guess."""
    notes: tuple[str, ...] = ()
    if encoding:
        try:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, ValueError) as error:
            raise InputError(f"encoding: {error}") from None
    elif not content.isascii():
        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        content = (decoded.unicode_markup or "").encode()
        if not (guess := decoded.original_encoding or "").startswith("utf"):
            notes = (f"the text was read as {guess}; `encoding` names another",)
    if b"\0" in content:
        raise InputError(
            "not a table: expected CSV, TSV, JSON, Parquet, xlsx or .npy; "
            "for UTF-16 without a byte-order mark, set encoding=utf-16-le"
        )
    return content, notes
