"""Numbers as people write them: decimal points or commas, and marks between thousands."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from overbank.config.outputs import GAP_CODES
from overbank.errors import OverbankError

_SPACES = " \u00a0\u202f\u2009'’"
_FEWEST_WHOLE = 3  # numbers with no mark, for their size to tell what the mark of others means


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eEdD][-+−]?\d+)?")


def _to_python(decimal: str, thousands: str) -> dict[int, str | None]:
    changes = {decimal: ".", "−": "-", "d": "e", "D": "e"}
    return str.maketrans(changes | dict.fromkeys(thousands + _SPACES))


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {".": _to_python(".", ","), ",": _to_python(",", ".")}


def marks_of(cell: str) -> set[str]:
    """The decimal marks with which this cell is a number."""
    return {mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)}


def shown_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some of these cells prove to be in use."""
    return {marks.pop() for marks in map(marks_of, cells) if len(marks) == 1}


def parse_numbers(cells: pd.Series, separator: str, in_file: set[str]) -> pd.Series:
    """Exact floats. `in_file` holds the decimal marks seen in the whole table."""
    texts = cells.tolist()
    marks = [mark for mark, pattern in _PATTERNS.items() if all(map(pattern.fullmatch, texts))]
    if not marks:
        raise _not_numbers(cells)
    joined = "\n".join(texts)
    if len(marks) == 2 and (used := set(joined) & set(_PATTERNS)):
        # Spreadsheets separate by commas where the mark is a point, and by semicolons elsewhere.
        marks = list(in_file or used & {{",": ".", " ": ".", ";": ","}.get(separator)})
        if len(marks) != 1 or (marks[0] in used and _continues_whole_numbers(cells, marks[0])):
            line, cell = next(item for item in cells.items() if used & set(item[1]))
            raise OverbankError(
                f"line {line}: in '{cell}', the mark may stand before decimals or thousands. "
                f"Write {cell}0 for decimals, or remove the marks between thousands."
            )
    values = np.array(joined.translate(_TO_PYTHON[marks[0]]).split(), dtype=float)
    if np.isinf(values).any():
        line, cell = next(iter(cells[np.isinf(values)].items()))
        raise OverbankError(f"line {line}: '{cell[:40]}' is too large. Correct it.")
    return pd.Series(values, index=cells.index)


def _continues_whole_numbers(cells: pd.Series, mark: str) -> bool:
    """Whether the cells with the mark are nearer to the others as thousands: 610, 932, 1.812."""
    sizes = np.abs(cells.str.translate(_TO_PYTHON[mark]).astype(float))
    is_marked = cells.str.contains(mark, regex=False)
    whole = sizes[~is_marked & (sizes > 0)]
    if len(whole) < _FEWEST_WHOLE or whole.max() >= 1000:
        return False
    return bool(whole.median() > np.sqrt(1000) * sizes[is_marked].median())


def without_gap_codes(values: pd.Series) -> pd.Series:
    """Loggers write -999 or -9999 for a gap. Only one far below all real values is taken so."""
    coded = values.isin(GAP_CODES)
    return values.where(~coded | (values >= 2 * values[~coded].min()))


def _not_numbers(cells: pd.Series) -> OverbankError:
    proofs: dict[str, str] = {}
    for line, cell in cells.items():
        if not (marks := marks_of(cell)):
            return OverbankError(
                f"line {line}: '{cell[:40]}' is not a number. Write it like -12.5, with no unit."
            )
        if len(marks) == 1:
            proofs.setdefault(marks.pop(), f"line {line} has '{cell}'")
    return OverbankError(f"{' but '.join(proofs.values())}. Use one decimal mark throughout.")
