"""Numbers and lists as the report says them."""

import math
import textwrap
from collections.abc import Iterable, Sequence


def number(value: float, digits: int = 3) -> str:
    """Rounded to `digits` significant digits, with no exponent at everyday sizes."""
    if not math.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    rounded = float(f"{value:.{digits}g}")
    return fixed(rounded, max(0, digits - 1 - math.floor(math.log10(abs(rounded)))))


def as_given(value: float) -> str:
    """A figure of the user's own, such as a gauged flow, which has no interval to round it to."""
    return f"{value:,.5g}".replace(",", "\u202f") if abs(value) < 1e5 else fixed(value, 0)


def fixed(value: float, decimals: int = 2) -> str:
    if not math.isfinite(value):
        return "–"
    return f"{value:z,.{decimals}f}".replace(",", "\u202f").replace("-", "−")


def to_width(
    value: float, low: float, high: float, best: float = math.nan, most_decimals: int = 9
) -> str:
    """The value, to the digit that the interval from `low` to `high` can still tell.

    The interval then spans 4 to 40 of the last digit: one of 4 to 40 cm gives centimetres. There is
    one more digit if an end would otherwise read as the `best` estimate, from which it stands
    apart. A value keeps at least two significant digits, and at most six. Beyond those two, it has
    no more than `most_decimals`.
    """
    size = max(abs(low), abs(high))
    if not (math.isfinite(value + low + high) and 1e-4 <= size < 1e9):
        return number(value)
    first = math.floor(math.log10(size))
    last = math.floor(math.log10(max((high - low) / 4, size * 1e-9)))
    if high <= low:
        return number(value, max(3, min(6, first + 3)))
    decimals = -min(last, first - 1)
    apart = (end for end in (low, high) if abs(end - best) > (high - low) / 20)
    decimals += any(round(end, decimals) == round(best, decimals) for end in apart)
    decimals = min(decimals, 5 - first, max(most_decimals, 1 - first))
    return fixed(round(value, decimals), max(decimals, 0)) if value else "0"


def in_years(periods: Sequence[float], as_span: bool = False) -> str:
    """'100 and 1 000 years', or as a span '100 to 1 000 years'."""
    figures = [f"{period:,.7g}".replace(",", "\u202f") for period in periods]
    return f"{' to '.join(figures) if as_span else listed(figures)}\u00a0years"


def period_name(period: float) -> str:
    return in_years([period]).replace("\u00a0years", "-year")


def capitalised(label: str) -> str:
    """For the start of a sentence. A first word such as pH stays as it is."""
    return label[0].upper() + label[1:] if label.split()[0].islower() else label


def percent(share: float) -> str:
    """Two digits, and never 0% or 100% for a share that is not."""
    if 0.99 < share < 1:
        return f"{100 * share:.{math.ceil(-math.log10(100 * (1 - share)) - 1e-6) or 1}f}%"
    return f"{number(100 * share, 2)}%"


def with_unit(text: str, unit: str) -> str:
    return f"{text}\u00a0{unit}" if unit else text


def axis_label(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def wrapped(name: str, width: int = 24, longest: int = 90) -> str:
    """A name in lines of at most `width`. One far longer than any label loses its middle."""
    if len(name) > longest:
        name = f"{name[: longest - 21]}…{name[-20:]}"
    return textwrap.fill(name, width, break_on_hyphens=False)


def listed(items: Iterable[str], most: int = 6) -> str:
    """'a, b and c', or 'a, b and 7 more'."""
    names = list(items)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{fixed(count, 0)} {noun}{'' if count == 1 else 's'}"
