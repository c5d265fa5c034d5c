"""Users' files as bytes and as text."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import filterfalse
from pathlib import Path

from ..models.errors import BadInput

MEGABYTE = 1_000_000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp949", "cp1252")
# No Western text has all its accents in such pairs, but a few Korean words look Western to a detector.
_ONLY_HANGUL = re.compile(rb"(?:[\x01-\x7f]++|[\xb0-\xc8][\xa1-\xfe](?![a-z])(?<![A-Z]..(?=[A-Z])))++")


def read_bytes(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > most:
        raise BadInput(f"{path}: is larger than the limit of {most // MEGABYTE} MB")
    return data


def _encoding_of(data: bytes) -> str:
    import chardet

    # Plain ASCII lines say nothing about the encoding, and drown out a few Korean ones among them.
    telling = b"".join(filterfalse(bytes.isascii, BytesIO(data))).removesuffix(b"\n")
    possible = ENCODINGS[:-1] if _ONLY_HANGUL.fullmatch(telling) else ENCODINGS
    return chardet.detect(telling, include_encodings=possible, no_match_encoding=possible[-1])["encoding"] or "utf-8"


def read_text(path: Path, most: int, encoding: str | None = None) -> str:
    data = read_bytes(path, most)
    encoding = encoding or _encoding_of(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: is not valid {encoding} text. Save the file as UTF-8") from None
    except LookupError:
        raise BadInput(f"{path}: '{encoding}' is not a known encoding") from None


@contextmanager
def uploaded(data: bytes, name: str, called: str | None = None) -> Iterator[Path]:
    """An upload as a file for the readers. Their errors name it as `called`, and without its folder."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / name).write_bytes(data)
        try:
            yield path
        except BadInput as error:
            raise BadInput(str(error).replace(folder + os.sep, "").replace(name, called or name)) from None
