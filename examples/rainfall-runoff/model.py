"""GR4J (Perrin, Michel and Andréassian 2003), from the hydrogr library, on a daily record."""

from functools import cache
from pathlib import Path

from overbank.tables import read_table

try:
    from hydrogr import ModelGr4j
except ImportError:
    raise ImportError("this example needs GR4J: run `pip install hydrogr`") from None


@cache
def forcing(record, date, rain, evaporation):
    table = read_table(Path(record), numbers=[rain, evaporation], dates=[date])
    table = table.set_index(date).sort_index()
    if len(table) != (table.index[-1] - table.index[0]).days + 1:
        raise ValueError(f"{record} needs one row for every day; only its flows may have gaps")
    return table.rename(columns={rain: "precipitation", evaporation: "evapotranspiration"})


def evaluate(inputs):
    model = ModelGr4j({name: inputs[name] for name in ("X1", "X2", "X3", "X4")})
    weather = forcing(inputs["record"], inputs["date"], inputs["rain"], inputs["evaporation"])
    return {"flow": model.run(weather)["flow"].to_numpy()}
