"""Users' Fortran: its code without the comments, and the numbers that templates put in it."""

import re
from pathlib import Path

from overbank.errors import OverbankError

FIXED_FORM, FREE_FORM = (".f", ".for"), (".f90",)
_COLUMNS = 72
_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|!.*|^#.*""")  # strings match too, and are put back


def code_lines(name: str, text: str) -> list[str]:
    """One for each line of the file, and empty for a comment."""
    marks = ("c", "C", "*") if name.lower().endswith(FIXED_FORM) else ()
    return [
        "" if line.startswith(marks) else _COMMENT.sub(r"\1", line).rstrip()
        for line in text.split("\n")
    ]


def refuse_cut_lines(template: Path, name: str, filled: str) -> None:
    if name.lower().endswith(FIXED_FORM):
        for number, code in enumerate(code_lines(name, filled), 1):
            if len(code) > _COLUMNS:
                raise OverbankError(
                    f"{template}, line {number}: once filled in, it passes column {_COLUMNS}, "
                    f"where fixed-form Fortran is cut: {code.strip()!r}. Split the line."
                )


def literal(value: float) -> str:
    """A double-precision literal: Fortran reads a plain 0.1 in single precision."""
    return f"{value:.16E}".replace("E", "D")
