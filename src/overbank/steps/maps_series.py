"""Pass both laws through the emulator of the series, and write series.nc."""

import json
from pathlib import Path

import numpy as np
import xarray as xr

from overbank.analysis.fields import field_statistics
from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.files import atomic
from overbank.steps.analysed import for_both_laws
from overbank.steps.maps_emulators import SeriesEmulator
from overbank.surrogates.fields.field import Field
from overbank.surrogates.model import Surrogate

FORMAT = 1
BANDS = (0.05, 0.25, 0.5, 0.75, 0.95)


def run(study: Study, folder: Path) -> None:
    emulator = SeriesEmulator.load(folder)
    dataset = xr.Dataset()
    if emulator.field:
        dataset = _dataset(study, Surrogate.load(folder / "surrogate.nc"), emulator, emulator.field)
    with atomic(folder / "series.nc") as draft:
        dataset.assign_attrs(format_version=FORMAT).to_netcdf(draft)


def _dataset(
    study: Study, surrogate: Surrogate, series: SeriesEmulator, field: Field
) -> xr.Dataset:
    probabilities = sorted({*BANDS, *(study.maps or Maps()).probabilities})
    found = for_both_laws(
        study,
        "series",
        lambda law: field_statistics(field, surrogate, law, probabilities, [], study.seed),
    )

    def gathered(statistic: str, title: str, *axes: str) -> xr.DataArray:
        values = np.array([getattr(own, statistic) for own in found.values()])
        values = values.reshape(*values.shape[:-1], len(series.names), len(series.times))
        return xr.DataArray(
            values, dims=("law", *axes, "point", "time"), attrs={"long_name": title}
        )

    floor, scale = (xr.DataArray(v, dims="point") for v in (series.floors, series.scales))
    with xr.set_options(keep_attrs=True):
        variables = {
            "mean": gathered("mean", "Mean") * scale + floor,
            "sd": gathered("sd", "Standard deviation") * scale,
            "quantiles": gathered("quantiles", "Quantiles", "probability") * scale + floor,
            "error": gathered("error", "Expected error of the emulator") * scale,
            "shapley": gathered("shapley", "Shapley effects", "input"),
        }
    coordinates = {
        "law": list(found),
        "probability": probabilities,
        "input": study.varying,
        "point": series.names,
        "time": ("time", series.times, {"units": "s"}),
        "quantity": ("point", series.variables),
        "unit": ("point", series.units),
    }
    attributes = {"method": field.method, "cross_validation": json.dumps(field.scores)}
    in_order = study.varying_as_written
    return xr.Dataset(variables, coordinates, attributes).sel(input=in_order)
