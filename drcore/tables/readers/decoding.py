"""From the bytes of a text file to UTF-8."""

from codecs import BOM_UTF8

from drcore.errors import InputError, UnsettledError

_ADVICE = (
    "name its `encoding`, such as cp1252 (Windows in western Europe and America), utf-16, "
    "cp1250 (central Europe), cp1251 (Cyrillic), cp932 (Japanese), gb18030 (Chinese) or cp949 "
    "(Korean)"
)


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """The text, which is in UTF-8 unless `encoding` says otherwise, with no byte-order mark."""
    if not encoding and content.isascii() and b"\0" not in content:
        return content  # To decode it would take a fifth of the time of reading.
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"line {line} is not text in {encoding or 'UTF-8'}; {_ADVICE}"
        raise UnsettledError(message, "encoding") from None
    except (LookupError, ValueError) as error:
        raise InputError(f"encoding: {error}") from None
    if "\0" in text:
        raise UnsettledError(
            "not a table: expected CSV, TSV, JSON, Parquet, xlsx or .npy; "
            "for UTF-16 without a byte-order mark, set encoding=utf-16-le",
            "encoding",
        )
    return (text.encode(errors="replace") if encoding else content).removeprefix(BOM_UTF8)
