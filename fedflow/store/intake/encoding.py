"""Finds a text file's encoding. It guesses only where a wrong guess is very unlikely."""

import codecs
import re
from pathlib import Path

from fedflow.spec.errors import Invalid

_CHUNK = 1 << 20
_MARKS = {  # UTF-32's come first, because one of them starts like UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def find_encoding(source: Path, wanted: str | None) -> str:
    """An encoding that decodes the whole file."""
    with source.open("rb") as file:
        start = file.read(4096)
    stated = wanted or next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    encoding = stated or _unmarked_utf16(start) or "utf-8"
    if (line := _first_bad_line(source, encoding)) is None:
        return encoding
    if stated is None and _reads_as_chinese(source) and _first_bad_line(source, "gb18030") is None:
        return "gb18030"
    raise Invalid(
        f"The text on line {line} is not valid {encoding}. Save the file as UTF-8, or set `encoding`: "
        "for example cp1252 for Western Europe, or gb18030 for Chinese."
    )


def _unmarked_utf16(start: bytes) -> str | None:
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 > min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _first_bad_line(source: Path, encoding: str) -> int | None:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with source.open("rb") as file:
        while True:
            chunk = file.read(_CHUNK)
            try:
                line += decoder.decode(chunk, final=not chunk).count("\n")
            except UnicodeDecodeError as error:
                return line + error.object[: error.start].count(b"\n")
            except UnicodeError:
                return line
            if not chunk:
                return None


def _reads_as_chinese(source: Path) -> bool:
    """Most legacy encodings decode as GB18030 without an error, so ask for everyday characters.

    Those have lead bytes B0 to D7, and punctuation A1 or A3. Korean shares the range, but only up to C8.
    """
    pairs: list[bytes] = []
    with source.open("rb") as file:
        while len(pairs) < 1000 and (chunk := file.read(_CHUNK) + file.readline(_CHUNK)):
            pairs += re.findall(rb"(?s)[\x80-\xff].", chunk)
    everyday = [lead for lead, trail in pairs if trail >= 0xA1 and (0xB0 <= lead <= 0xD7 or lead in (0xA1, 0xA3))]
    return len(everyday) >= max(2, 0.9 * len(pairs)) and max(everyday) > 0xC8
