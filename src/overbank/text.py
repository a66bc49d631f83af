"""The text of a file that a user saved."""

from pathlib import Path

from charset_normalizer import from_bytes

from overbank.errors import OverbankError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text without its byte-order mark, and with every line ending in a line feed."""
    if not path.is_file():
        raise OverbankError(f"{path}: there is no such file. Check its name and its folder.")
    if (size := path.stat().st_size) > max_bytes:
        raise OverbankError(
            f"{path}: the file has {size / 1e6:,.1f} MB, over the limit of {max_bytes / 1e6:g} MB. "
            "Check that it is the right file, and remove what is not needed."
        )
    decoded = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=100).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise OverbankError(
            f"{path}: this is not a text file. Save it as plain text in UTF-8 "
            "(from a spreadsheet, as 'CSV UTF-8')."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")
