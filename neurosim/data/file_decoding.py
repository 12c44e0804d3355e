"""Reading a file's bytes and decoding them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

lazy import chardet

from neurosim.errors import InputError
from neurosim.files import PathLike

MAX_BYTES = 500_000_000
UTF_CHARSETS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
BASIC_CHARSETS = (*UTF_CHARSETS, "gb18030", "cp1252")
TABLE_CHARSETS = (*BASIC_CHARSETS, "cp932", "cp949", "cp950", "cp1250", "cp1251")


def read_bytes(path: PathLike, limit: int = MAX_BYTES) -> bytes:
    """Return the content of a file or pipe. Raises InputError if unreadable or over `limit`."""
    try:
        with open(path, "rb") as file:
            if Path(path).stat().st_size <= limit and len(data := file.read(limit + 1)) <= limit:
                return data
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    raise InputError(f"{path} is over the limit of {limit / 1e6:g} MB; use a part of it")


def detect_charset(data: bytes, candidates: Sequence[str]) -> str:
    """Return the most probable of `candidates` for `data`, or "" if it is not text."""
    if data.isascii() and b"\0" not in data:  # avoids chardet's start-up time
        return "utf-8"
    return chardet.detect(data, include_encodings=candidates, max_bytes=len(data))["encoding"] or ""


def decode_text(data: bytes, charset: str, path: PathLike) -> str:
    """Return `data` decoded, without a byte-order mark. Raises InputError, naming `path`."""
    try:
        return data.decode(charset).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        reason = f" ({error})" if charset else ""
        raise InputError(f"{path} cannot be read as text{reason}; save it as UTF-8") from error


def read_text(path: PathLike, limit: int = MAX_BYTES) -> str:
    """Return the text of a file. Raises InputError if unreadable or over `limit` bytes."""
    data = read_bytes(path, limit)
    return decode_text(data, detect_charset(data, BASIC_CHARSETS), path)


def compute_fingerprint(path: PathLike) -> str:
    """Return the SHA-256 digest of a file's content."""
    return "sha256:" + hashlib.sha256(read_bytes(path)).hexdigest()
