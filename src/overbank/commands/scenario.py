"""`overbank predict --map`: the flood map of one scenario."""

from pathlib import Path

import numpy as np
import pandas as pd

from overbank.errors import OverbankError
from overbank.steps.maps_emulators import MAP_FILE, MapEmulator
from overbank.steps.maps_files import Layer, write_selafin, write_ugrid
from overbank.surrogates.model import Surrogate


def write_scenario(
    study: str, surrogate: Surrogate, table: pd.DataFrame, x: np.ndarray, target: Path
) -> None:
    folder, kind = Path("results", study), target.suffix.lower()
    if kind not in (".nc", ".slf"):
        raise OverbankError(f"--map {target}: end the name in .nc for UGRID or .slf for Selafin.")
    if target.exists():  # it could be the mesh, or a result of the study
        raise OverbankError(f"--map {target}: this file exists. Name a new one, or remove it.")
    if len(x) != 1:
        raise OverbankError(
            f"--map draws one scenario, and the table has {len(x):,}. Keep one row."
        )
    fitted = folder / MAP_FILE
    if not fitted.exists() or fitted.stat().st_mtime < (folder / "surrogate.nc").stat().st_mtime:
        raise OverbankError(
            f"study '{study}' has no emulator of its map that is up to date. For a TELEMAC model, "
            f"make it with: snakemake --cores 2 {fitted}"
        )
    emulator = MapEmulator.load(folder)
    field = emulator.field
    [mean], [sd] = field.predict(surrogate, x)
    likeliest = field.in_regimes(surrogate, x, surrogate.respond(x)[1])(slice(None))[:, 0]
    layers = [
        Layer("depth", "MAX DEPTH", "Maximum depth, mean over regimes", "m", mean),
        Layer("depth_sd", "MAX DEPTH SD", "Standard deviation of its error", "m", sd),
        Layer(
            "depth_likeliest",
            "LIKELIEST DEPTH",
            "Maximum depth in the likeliest regime",
            "m",
            field.everywhere(likeliest),
        ),
    ]
    if kind == ".slf":
        write_selafin(target, emulator.ground, layers)
    else:
        attributes = {
            "title": f"A scenario of the study {study}",
            "inputs": table.iloc[0].to_json(),
        }
        write_ugrid(target, emulator.ground, layers, attributes)
