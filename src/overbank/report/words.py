"""Numbers and lists as the report says them."""

import math
from collections.abc import Iterable


def number(value: float, digits: int = 3) -> str:
    """Rounded to `digits` significant digits, with no exponent at everyday sizes."""
    if not math.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(float(f"{value:.{digits}g}")))))
    return fixed(value, decimals)


def fixed(value: float, decimals: int = 2) -> str:
    if not math.isfinite(value):
        return "–"
    return f"{value:z,.{decimals}f}".replace(",", "\u202f").replace("-", "−")


def percent(share: float) -> str:
    """Two digits, and never 0% or 100% for a share that is not."""
    if 0.99 < share < 1:
        return f"{100 * share:.{math.ceil(-math.log10(100 * (1 - share)) - 1e-6) or 1}f}%"
    return f"{number(100 * share, 2)}%"


def with_unit(text: str, unit: str) -> str:
    return f"{text}\u00a0{unit}" if unit else text


def axis_label(name: str, unit: str) -> str:
    return f"{short(name)} ({short(unit)})" if unit else short(name)


def short(name: str, length: int = 24) -> str:
    """A name that fits in a figure. Its end stays, since that often tells names apart."""
    return name if len(name) <= length else f"{name[: length - 9]}…{name[-8:]}"


def listed(items: Iterable[str], most: int = 6) -> str:
    """'a, b and c', or 'a, b and 7 more'."""
    names = list(items)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{fixed(count, 0)} {noun}{'' if count == 1 else 's'}"
