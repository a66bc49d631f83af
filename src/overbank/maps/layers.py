"""The layers of maps.nc and maps.slf: each statistic with its names, title and unit."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.maps.depth import MapEmulator
from overbank.maps.emulator import FieldEmulator
from overbank.maps.statistics import FieldStatistics
from overbank.spatial.layers import Layer
from overbank.surrogates.kriging_surrogate import KrigingSurrogate


def study_layers(
    study: Study, emulator: MapEmulator, by_law: Mapping[str, FieldStatistics]
) -> list[Layer]:
    """The statistics under each law, their differences, and what the runs themselves show."""
    maps, layers = study.maps or Maps(), []
    for law, statistics in by_law.items():
        own = [*_depth_layers(maps, statistics), *_other_layers(study, statistics)]
        layers += [_under(layer, law, law[:3].upper(), f"{law} inputs") for layer in own]
    both = (_depth_layers(maps, by_law[law]) for law in ("dependent", "independent"))
    for dependent, independent in zip(*both, strict=True):
        change = replace(dependent, values=dependent.values - independent.values)
        layers.append(_under(change, "difference", "DIF", "dependent minus independent inputs"))
    wet_runs = emulator.field.wet_runs
    layers.append(Layer("wet_runs", "WET RUNS", "Runs that wet the node", "1", wet_runs))
    if emulator.check_error is not None:
        title = "Error of the emulator against the checking runs"
        layers.append(Layer("check_error", "CHECK ERROR", title, "m", emulator.check_error))
    return layers


def study_attributes(study: Study, emulator: MapEmulator) -> dict[str, Any]:
    """What maps.nc says of how its layers were made."""
    field = emulator.field
    return {
        "title": f"Flood maps of the study {study.name}; probabilities are per flood",
        "method": field.method,
        "cross_validation": json.dumps(field.scores),
        "coarse": json.dumps(field.coarse),
        "runs": len(field.given_regime.design),
        "check_runs": emulator.check_runs,
        "missed_peaks": emulator.missed_peaks,
        "wet_depth": field.given_regime.wet_depth,
    }


def scenario_layers(
    field: FieldEmulator, surrogate: KrigingSurrogate, x: np.ndarray
) -> list[Layer]:
    """The map of the one flood whose inputs are the only row of `x`."""
    [mean], [sd] = field.predict(surrogate, x)
    likeliest = field.in_regimes(surrogate, x, surrogate.respond(x)[1])(slice(None))[:, 0]
    title = "Maximum depth in the likeliest regime"
    return [
        Layer("depth", "MAX DEPTH", "Maximum depth, mean over regimes", "m", mean),
        Layer("depth_sd", "MAX DEPTH SD", "Standard deviation of its error", "m", sd),
        Layer("depth_likeliest", "LIKELIEST DEPTH", title, "m", field.everywhere(likeliest)),
    ]


def _under(layer: Layer, law: str, code: str, title: str) -> Layer:
    """The layer with this law in its names and its title."""
    return replace(
        layer,
        name=f"{layer.name}_{law}",
        code=f"{layer.code} {code}",
        title=f"{layer.title}, {title}",
        attributes={**layer.attributes, "law": law},
    )


def _depth_layers(maps: Maps, found: FieldStatistics) -> Iterator[Layer]:
    yield Layer("mean", "MEAN", "Mean of the maximum depth", "m", found.mean)
    yield Layer("sd", "SD", "Standard deviation of the maximum depth", "m", found.sd)
    for probability, values in zip(maps.probabilities, found.quantiles, strict=True):
        label = f"{100 * probability:g}"
        name = f"quantile_{label.replace('.', 'p')}"
        title = f"{label}% quantile of the maximum depth"
        yield Layer(name, f"Q{label}", title, "m", values, {"probability": probability})
    for depth, values in zip(maps.depths, found.exceedance, strict=True):
        label = f"{depth:g}"
        name, title = f"over_{label.replace('.', 'p')}m", f"Probability of a depth over {label} m"
        yield Layer(name, f"P>{label}M", title, "1", values, {"depth": depth})


def _other_layers(study: Study, found: FieldStatistics) -> Iterator[Layer]:
    """Inputs are numbered from 1, in the order of the config."""
    yield Layer("error", "ERROR", "Expected error of the emulator", "m", found.error)
    names = study.varying_as_written
    shapley = found.shapley[[study.varying.index(name) for name in names]]
    leading = np.where(np.isnan(shapley[0]), np.nan, shapley.argmax(axis=0) + 1)
    flags = {
        "flag_values": np.arange(1, len(names) + 1, dtype=np.float32),
        "flag_meanings": " ".join("_".join(name.split()) for name in names),
    }
    yield Layer("leading_input", "LEADING", "Leading input by Shapley effect", "1", leading, flags)
    for number, (name, values) in enumerate(zip(names, shapley, strict=True), 1):
        title = f"Shapley effect of {name} (input {number})"
        yield Layer(f"shapley_{name}", f"SHAPLEY {number}", title, "1", values, {"input": name})
