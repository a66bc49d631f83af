"""The text of a file that a user saved."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from overbank.errors import OverbankError

ENCODINGS = ["utf-8", "windows-1252"]  # in this order, unless a byte-order mark names another


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text without its byte-order mark, and with every line ending in a line feed."""
    if not path.is_file():
        raise OverbankError(f"{path}: there is no such file. Check its name and its folder.")
    if (size := path.stat().st_size) > max_bytes:
        raise OverbankError(
            f"{path}: the file has {size / 1e6:,.1f} MB, over the limit of {max_bytes / 1e6:g} MB. "
            "Check that it is the right file, and remove what is not needed."
        )
    text = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS).unicode_markup if size else ""
    if text is None or "\0" in text:
        raise OverbankError(
            f"{path}: this is not a text file. Save it as plain text in UTF-8 "
            "(from a spreadsheet, as 'CSV UTF-8')."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")
