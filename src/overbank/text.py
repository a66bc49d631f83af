"""The text of a file that a user saved."""

import logging
from pathlib import Path

from bs4.dammit import UnicodeDammit

from overbank.errors import OverbankError

# In this order, unless a byte-order mark names another. The last takes any bytes, so that the
# library never has to guess.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it takes an empty text for a failure


def decode(content: bytes) -> str:
    """The text without its byte-order mark, and with every line ending in a line feed."""
    text = UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, max_bytes: int) -> str:
    """The decoded file; one that is missing, too large or binary is refused."""
    if "\0" in (text := decode(read_bytes(path, max_bytes))):
        raise not_text(path)
    return text


def not_text(path: Path) -> OverbankError:
    return OverbankError(
        f"{path}: this is not a text file. Check that it is the right file, and save it as "
        "plain text in UTF-8 (from a spreadsheet, as 'CSV UTF-8')."
    )


def read_bytes(path: Path, max_bytes: int) -> bytes:
    if not path.is_file():
        problem = "this is a folder, not a file" if path.is_dir() else "there is no such file"
        raise OverbankError(f"{path}: {problem}. Check its name and its folder.")
    if (size := path.stat().st_size) > max_bytes:
        raise OverbankError(
            f"{path}: the file has {size / 1e6:,.1f} MB, over the limit of {max_bytes / 1e6:g} MB. "
            "Check that it is the right file, and remove what is not needed."
        )
    return path.read_bytes()
