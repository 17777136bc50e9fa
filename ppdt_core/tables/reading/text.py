"""Opens a file, and explains why it could not be."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from ppdt_core.errors import DataError

ENCODING_FIX = (
    "Set `encoding` to the file's own, such as cp1252 or utf-16, or save it as UTF-8 CSV."
)
# Unicode reserves this for a program's own use. The usual U+FFFD may be part of a real category.
UNDECODED = "\ufdd0"
_MARKING = "ppdt-mark"


def _marked(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return UNDECODED, error.end


codecs.register_error(_MARKING, _marked)


@contextmanager
def open_text(path: Path, encoding: str, *, lenient: bool = False) -> Iterator[TextIO]:
    """The file's text, with every kind of line ending read as a line feed.

    If it is `lenient`, bytes that are not in that encoding are read as `UNDECODED`.
    """
    try:
        with _open(path, encoding, _MARKING if lenient else "strict") as text:
            yield text
    except UnicodeError:
        raise DataError(
            f"{path}: line {_undecodable_line(path, encoding)} is not {encoding} text.",
            fix=ENCODING_FIX,
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(
            f"{path} is not a complete gzip file.",
            fix="Copy it again, or drop .gz from its name and from `path` if it is plain text.",
        ) from None
    except OSError as error:
        raise _unreadable(path, error) from None


def open_binary(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: OSError) -> DataError:
    return DataError(
        f"{path} cannot be read: {error.strerror}.",
        fix="Set `path` to a table that this user may read.",
    )


def _open(path: Path, encoding: str, errors: str) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, errors=errors)
    return path.open(encoding=encoding, errors=errors)


def _undecodable_line(path: Path, encoding: str) -> int:
    # The decoder works on blocks, so its own error has no position in the file.
    try:
        with _open(path, encoding, "replace") as text:
            return next((n for n, line in enumerate(text, start=1) if "\ufffd" in line), 1)
    except (UnicodeError, OSError, EOFError, zlib.error):
        return 1
