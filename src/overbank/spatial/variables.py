"""The variables that every flood model has, and the other names under which an output may ask."""

from overbank.config.outputs import Output

MAIN = ("depth", "level", "speed")

# Selafin files name them in English or in French, and their users by one letter.
_OTHER_NAMES = {
    "depth": ("H", "WATER DEPTH", "HAUTEUR D'EAU"),
    "level": ("S", "FREE SURFACE", "SURFACE LIBRE"),
    "speed": ("M", "SCALAR VELOCITY", "VITESSE SCALAIRE"),
    "area": (),
    "volume": (),
}
_STANDARD_NAMES = {
    other: name for name, others in _OTHER_NAMES.items() for other in (name.upper(), *others)
}


def standard_name(variable: str | None) -> str | None:
    """One of `MAIN`, `area` or `volume`; None for a variable that only its solver knows.

    An output that names no variable is of the depth.
    """
    return _STANDARD_NAMES.get((variable or "depth").upper())


def peak_at_point(output: Output) -> str:
    """One of `MAIN` if the output is the maximum of that at a point; otherwise blank."""
    variable = standard_name(output.variable) or ""
    is_peak = output.at and output.statistic in (None, "max")
    return variable if is_peak and variable in MAIN else ""
