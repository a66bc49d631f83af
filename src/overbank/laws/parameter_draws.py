"""Plausible values of the parameters of laws: from a table of draws, or from standard errors.

Each row of a table of draws is one joint law that the record leaves possible, and all rows are
equally likely. The first row is the best fit, as `overbank fit` wrote it for the config. Where the
config no longer says that, the draws move with it. With θ₀ the first row, θ the config's
value and θₖ a draw,

    a spread (scale, sd)          becomes   θₖ θ / θ₀,
    a position (location, mean)   becomes   θ + (θₖ − θ₀) × the same ratio of spreads,
    anything else                 becomes   θ + (θₖ − θ₀).

So a law that is shifted or stretched keeps the error of its fit. A standard error s gives
θ + s zₖ, with zₖ standard normal; a parameter that must be positive gets the log-normal law of that
median and relative error.

Draw k is the same in every study that names the same table, or gives a parameter the same value
and error. That is what lets a difference between two studies cancel their common error.
"""

import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError
from scipy.special import ndtr, ndtri

from overbank.config.dependence import COPULAS, Dependence
from overbank.config.laws import PARAMETERS, Input
from overbank.errors import OverbankError, located
from overbank.files import file_digest
from overbank.laws.margins import margin
from overbank.tables.reader import kinds_of, open_table, read_columns

RATE = "floods_per_year"
FEWEST_ROWS = 20  # fewer cannot place the ends of a 90% interval
MOST_ROWS = 200_000
SAME = 1e-3  # the config may round the first row by this share
SPREADS, POSITIONS = ("scale", "sd"), ("location", "mean")
ALWAYS_POSITIVE = (*SPREADS, "sdlog", "sdlog10", "alpha", "beta", "times")
REFIT = "Paste the laws.yaml that came with this table, or remove `draws`"


def _order(key: str, count: int) -> np.ndarray:
    """A shuffle that belongs to `key`, so that errors from different sources are independent."""
    return np.random.default_rng(zlib.crc32(key.encode())).permutation(count)


def _even_shares(key: str, count: int) -> np.ndarray:
    """One probability from the middle of each of `count` equal strata."""
    return (_order(key, count) + 0.5) / count


def with_error(value: float, error: float, key: str, count: int, positive: bool) -> np.ndarray:
    """`count` draws of a parameter with this standard `error`."""
    scores = ndtri(_even_shares(f"{key} {value:g} {error:g}", count))
    return value * np.exp(scores * error / value) if positive else value + scores * error


@lru_cache(maxsize=16)
def _read(path: Path, content: str) -> pd.DataFrame:
    layout = open_table(path)
    with located(path):
        names = list(kinds_of(layout))
        text = [name for name in names if name.casefold().endswith((".law", ".copula"))]
        numbers = [name for name in names if name not in text]
        table = read_columns(layout, numbers, text, blanks=numbers, max_rows=MOST_ROWS)
    if len(table) <= FEWEST_ROWS:
        raise OverbankError(
            f"{path} has {len(table)} rows, and an interval needs more than {FEWEST_ROWS}. "
            "Give the whole table, as `overbank fit` wrote it"
        )
    table.attrs = {}
    return table.rename(columns=str.casefold)


def _rows(file: str, count: int) -> tuple[pd.Series, pd.DataFrame]:
    """The best fit, and `count` draws from all parts of the table, which may be sorted."""
    path = Path(file)
    if not path.is_file():
        raise OverbankError(
            f"draws: {file} does not exist. `overbank fit` writes it beside laws.yaml: copy it "
            "there, or give its path from the study folder"
        )
    table = _read(path, file_digest(path))
    best = table.iloc[0]
    # Keyed by the best fit and not by the bytes, which change when a spreadsheet saves the file.
    key = " ".join(sorted(f"{value:.3g}" for value in best if not isinstance(value, str)))
    return best, table.iloc[1 + (_even_shares(key, count) * (len(table) - 1)).astype(int)]


def _of(row: pd.Series, owner: str, keys: Sequence[str]) -> dict[str, Any]:
    """What a row says of one input or edge."""
    found = {key: row.get(f"{owner}.{key}".casefold()) for key in keys}
    return {key: value for key, value in found.items() if pd.notna(value)}


def _validated(
    build: Callable[..., BaseModel], source: Input | Dependence, fixed: dict, drawn: dict
) -> Any:
    """One plausible law. The user's own is sound, so an error blames what spreads it."""
    try:
        return build(**fixed | drawn)
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
    except OverbankError as error:
        cause = str(error).partition(": ")[2]
    values = ", ".join(
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in drawn.items()
    )
    where, cure = "a draw within its `errors`", "Make `errors` smaller"
    if not source.errors:
        where, cure = f"a row of {source.draws}", "Mend the table, or undo any edit of the law"
    if isinstance(source, Input) and (source.min, source.max) != (None, None):
        cure += ", or widen min and max"
    raise OverbankError(f"{where} ({values}) gives no law: {cause.partition('. ')[0]}. {cure}")


def _possible_input(**keys: Any) -> Input:
    """Keys that pass the schema may still leave nothing between min and max."""
    spec = Input(**keys)
    margin(spec)
    return spec


def _is_positive(law: str, key: str) -> bool:
    special = {("weibull", "shape"), ("gamma", "shape"), ("lognormal", "mean")}
    return key in ALWAYS_POSITIVE or (law, key) in special


def _moved(spec: Input, best: dict[str, float], drawn: dict[str, float]) -> dict[str, float]:
    """The three rules of this module's opening."""
    own = spec.parameters
    stretch = next((own[key] / best[key] for key in SPREADS if key in best), 1.0)
    return {
        key: drawn[key] * own[key] / best[key]
        if _is_positive(spec.law, key)
        else own[key] + (drawn[key] - best[key]) * (stretch if key in POSITIONS else 1)
        for key in best.keys() & drawn.keys()
    }


def _tabled_margins(spec: Input, name: str, file: str, count: int) -> list[dict[str, Any]]:
    first, rows = _rows(file, count)
    best = _of(first, name, ["law", *PARAMETERS])
    family = best.pop("law", spec.law).lower()
    if not best:
        raise OverbankError(
            f"{file} has no column such as '{name}.{next(iter(spec.parameters), 'scale')}'. "
            f"If the input was renamed, rename its columns too. Otherwise remove `draws`"
        )
    if family != spec.law or best.keys() - spec.parameters.keys():
        raise OverbankError(f"{file} holds the draws of another law than this {spec.law}. {REFIT}")
    is_edited = not all(np.isclose(spec.parameters[k], v, SAME, 0) for k, v in best.items())
    kept = {key: value for key, value in spec.parameters.items() if key not in best}
    margins = []
    for line, row in rows.iterrows():
        drawn = _of(row, name, ["law", *PARAMETERS])
        law = drawn.pop("law", family).lower()
        if law == family and (missing := best.keys() - drawn.keys()):
            raise OverbankError(f"{file}: line {line}: {name}.{min(missing)} is empty. Fill it in")
        if law == family:
            drawn = kept | drawn | _moved(spec, best, drawn)
        elif is_edited:
            raise OverbankError(
                f"the draws in {file} are of several families, and cannot follow an edit of the "
                "parameters. Restore those, and give an allowance as `times: 1.2`"
            )
        else:
            drawn = {key: kept[key] for key in kept.keys() & {"min", "max", "times"}} | drawn
        margins.append(drawn | {"law": law})
    return margins


def input_draws(spec: Input, name: str, count: int) -> list[Input]:
    """`count` plausible versions of an input's law, each exact in itself."""
    fixed = spec.model_dump(exclude={"draws", "errors", *PARAMETERS}, exclude_none=True)
    with located(f"inputs.{name}"):
        if spec.draws:
            versions = _tabled_margins(spec, name, spec.draws, count)
        else:
            versions = [dict(spec.parameters) for _ in range(count)]
        for key, error in (spec.errors or {}).items():
            value, positive = spec.parameters[key], _is_positive(spec.law, key)
            values = with_error(value, error, f"{name}.{key}", count, positive)
            for version, drawn in zip(versions, values, strict=True):
                if key in version:
                    own = version[key]
                    version[key] = own * drawn / value if positive else own + drawn - value
        return [_validated(_possible_input, spec, fixed, version) for version in versions]


def _tabled_copulas(edge: Dependence, file: str, count: int) -> list[dict[str, Any]]:
    def copula(row: pd.Series) -> dict[str, Any]:
        found = _of(row, edge.heading, ["copula", "rotation", "par", "par2"])
        family = found.get("copula", edge.copula).lower()
        return {
            "copula": family,
            "rotation": int(found.get("rotation", edge.rotation if family == edge.copula else 0)),
            "parameters": [found[key] for key in ("par", "par2") if key in found],
        }

    first, rows = _rows(file, count)
    if not _of(first, edge.heading, ["copula", "par"]):
        raise OverbankError(f"{file} has no column such as '{edge.heading}.par'. {REFIT}")
    best = copula(first)
    if (best["copula"], best["rotation"], len(best["parameters"])) != (
        edge.copula,
        edge.rotation,
        len(edge.parameters),
    ) or not np.allclose(best["parameters"], edge.parameters, SAME, 0):
        raise OverbankError(
            f"the draws in {file} are those of another copula, and cannot follow an edit. To keep "
            "this one, remove `draws` from this pair, and give it `errors` if it has any. "
            "Otherwise paste the laws.yaml that came with the table"
        )
    return [copula(row) for _, row in rows.iterrows()]


def _copulas_within_errors(edge: Dependence, count: int) -> list[dict[str, Any]]:
    """Normal laws, cut to the values that the family allows."""
    sign, columns = -1 if edge.rotation in (90, 270) else 1, []
    for allowed, value, error in zip(
        COPULAS[edge.copula], edge.unrotated_parameters, edge.errors or (), strict=True
    ):
        low, high = ndtr((np.array([allowed.low, allowed.high]) - value) / (error or 1))
        shares = _even_shares(f"{edge.heading}.{allowed.name} {value:g} {error:g}", count)
        drawn = value + error * ndtri(low + (high - low) * shares)
        columns.append(drawn * (sign if allowed.signed else 1))
    return [{"parameters": [float(column[k]) for column in columns]} for k in range(count)]


def edge_draws(edge: Dependence, count: int) -> list[Dependence]:
    """`count` plausible versions of a pair's copula."""
    fixed = edge.model_dump(exclude={"draws", "errors"})
    with located(f"dependence of {edge.heading}"):
        if edge.draws and edge.errors:
            raise OverbankError("give either draws or errors")
        if edge.draws:
            versions = _tabled_copulas(edge, edge.draws, count)
        else:
            versions = _copulas_within_errors(edge, count)
        return [_validated(Dependence, edge, fixed, version) for version in versions]


def rate_ratios(files: Sequence[str], count: int) -> np.ndarray | None:
    """Each draw's floods a year over the best fit's, from the first table that has them."""
    for file in files:
        best, rows = _rows(file, count)
        if RATE in rows:
            rates = np.append(rows[RATE], best[RATE])
            if not (rates > 0).all():
                raise OverbankError(f"{file}: {RATE} must be above 0 in every row. Mend it")
            return rates[:-1] / rates[-1]
    return None
