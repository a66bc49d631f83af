"""Which to read, where a file gives a river's flow in several ways: maxima, means, minima."""

import re
from collections.abc import Mapping

from overbank.tables.layout import folded

NEARLY_ALL = 0.9

# The best for floods first. The numbers are the US Geological Survey's codes.
_STATISTICS = {
    "maximum": r"[qh]?max(?:i\w*)?|hochst\w*|hq|00001",
    "mean": r"q?mean|average|avg|mittel\w*|tagesmittel\w*|q?moy\w*|mq|00003",
    "minimum": r"q?min(?:im\w*)?|tiefst\w*|nq|00002",
}


def statistic(text: str) -> str | None:
    """'maximum', 'mean' or 'minimum', if a heading or a label names just one of them."""
    words = re.findall(r"[a-z]+|\d+", folded(text))
    named = [k for k, form in _STATISTICS.items() if any(re.fullmatch(form, w) for w in words)]
    return named[0] if len(named) == 1 else None


def best_of_long(lengths: Mapping[str, int]) -> str:
    """The first series, in order of preference, that is nearly as long as the longest."""
    return next(name for name, n in lengths.items() if n >= NEARLY_ALL * max(lengths.values()))


def best_for_floods(lengths: Mapping[str, int]) -> str | None:
    """Of series that differ only by their statistic, the maxima, or else much longer means."""

    def rest(name: str) -> tuple[str, ...]:
        words = re.findall(r"[a-z]+", folded(name))
        return tuple(word for word in words if not statistic(word))

    names = {statistic(name): name for name in lengths}
    if None in names or len(names) < max(2, len(lengths)) or len(set(map(rest, lengths))) > 1:
        return None
    return best_of_long({names[k]: lengths[names[k]] for k in ("maximum", "mean") if k in names})
