"""TELEMAC-2D's result variables: the mnemonic that prints each, and its names in a file."""

from collections.abc import Mapping

import numpy as np

from overbank.spatial.banks import Water
from overbank.spatial.thinning.lift import Lift
from overbank.spatial.variables import standard_name

# From nomvar_telemac2d.f, in English and in French.
NAMES = {
    "U": ("VELOCITY U", "VITESSE U"),
    "V": ("VELOCITY V", "VITESSE V"),
    "C": ("CELERITY", "CELERITE"),
    "H": ("WATER DEPTH", "HAUTEUR D'EAU"),
    "S": ("FREE SURFACE", "SURFACE LIBRE"),
    "B": ("BOTTOM", "FOND"),
    "F": ("FROUDE NUMBER", "FROUDE"),
    "Q": ("SCALAR FLOWRATE", "DEBIT SCALAIRE"),
    "K": ("TURBULENT ENERG.", "ENERGIE TURBUL."),
    "E": ("DISSIPATION", "DISSIPATION"),
    "D": ("VISCOSITY", "VISCOSITE TURB."),
    "I": ("FLOWRATE ALONG X", "DEBIT SUIVANT X"),
    "J": ("FLOWRATE ALONG Y", "DEBIT SUIVANT Y"),
    "M": ("SCALAR VELOCITY", "VITESSE SCALAIRE"),
    "X": ("WIND ALONG X", "VENT X"),
    "Y": ("WIND ALONG Y", "VENT Y"),
    "P": ("AIR PRESSURE", "PRESSION ATMOS."),
    "W": ("BOTTOM FRICTION", "FROTTEMENT"),
    "A": ("DRIFT ALONG X", "DERIVE EN X"),
    "G": ("DRIFT ALONG Y", "DERIVE EN Y"),
    "L": ("COURANT NUMBER", "NBRE DE COURANT"),
    "N": ("VARIABLE 23", "VARIABLE 23"),
    "O": ("VARIABLE 24", "VARIABLE 24"),
    "R": ("VARIABLE 25", "VARIABLE 25"),
    "Z": ("VARIABLE 26", "VARIABLE 26"),
    "US": ("FRICTION VEL.", "VITESSE DE FROT."),
    "TAU_S": ("TAU_S", "TAU_S"),
    "1/R": ("1/R", "1/R"),
    "WDIST": ("WALLDIST", "DIST PAROI"),
    "ZRL": ("REFERENCE LEVEL", "REFERENCE LEVEL"),
    "VISCSA": ("SA VISCOSITY", "VISCOSITE SA"),
    "CSO2": ("O2 SAT CONC", "CONC SAT O2"),
    "O2SAT": ("O2 SAT PERC", "POURCENT SAT O2"),
    "MAXZ": ("HIGH WATER MARK", "COTE MAXIMUM"),
    "TMXZ": ("HIGH WATER TIME", "TEMPS COTE MAXI"),
    "MAXV": ("HIGHEST VELOCITY", "VITESSE MAXIMUM"),
    "TMXV": ("TIME OF HIGH VEL", "T VITESSE MAXI"),
    "MAXH": ("HIGHEST DEPTH", "HAUTEUR MAXIMUM"),
    "MAXQ": ("HIGHEST FLOWRATE", "DEBIT MAXIMUM"),
    "TMXQ": ("TIME OF HIGH FLO", "T DEBIT MAXIMUM"),
}
# How a variable is read on a bank. Any other, such as a tracer, is that of the wet corners.
OF_THE_GROUND = ("B", "W", "X", "Y", "P", "N", "O", "R", "Z", "WDIST", "ZRL")  # or of the air
MOTIONS = ("speed", "U", "V", "C", "F", "K", "E", "L", "US", "TAU_S", "MAXV")  # none on dry ground
UNIT_DISCHARGES = ("Q", "I", "J", "MAXQ")  # these shrink with the depth
ENVELOPES = ("MAXZ", "TMXZ", "MAXV", "TMXV", "MAXH", "MAXQ", "TMXQ")  # of all that was ever wet

_MNEMONICS = {name: mnemonic for mnemonic, names in NAMES.items() for name in names}
_MNEMONICS |= dict.fromkeys(["ALTIMETRIE", "COTE_DU_FOND", "BOTTOM_LEVEL"], "B")  # from fonstr.f


def mnemonic(name: str) -> str:
    """The mnemonic of a variable named in either language; a tracer's name stays as it is."""
    return _MNEMONICS.get(name.upper(), name.upper())


def canonical(name: str) -> str:
    """One spelling for each variable that an output can name."""
    return standard_name(name) or mnemonic(name)


def value_in(water: Water, variable: str, at_corners: np.ndarray) -> np.ndarray:
    """A variable, in its canonical spelling, at a point that may lie on a bank."""
    if variable in ("level", "MAXZ"):
        return water.level
    if variable in ("depth", "MAXH"):
        return water.depth
    if variable in OF_THE_GROUND:
        return np.vecdot(at_corners, water.weights)
    value = water.mean(at_corners)
    if variable in UNIT_DISCHARGES:
        return value * water.depth / np.maximum(water.mean(water.corner_depths), 1e-12)
    return np.where(water.depth > 0, value, 0) if variable in MOTIONS else value


def lifted(
    lift: Lift, water: Water, variable: str, values: np.ndarray, nodes: np.ndarray | slice
) -> np.ndarray:
    """A variable of a thinned run at these nodes of the fine mesh, whose `water` is known."""
    if variable == "B":
        return water.ground
    return value_in(water, variable, values[lift.thinning.corners(nodes)])


def by_mnemonic(fields: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {mnemonic(name): values for name, values in fields.items()}


def field(frame: Mapping[str, np.ndarray], variable: str, nodes: np.ndarray | slice) -> np.ndarray:
    """A variable of a frame keyed by mnemonic, at these nodes."""
    if variable == "speed":
        return np.hypot(frame["U"][nodes], frame["V"][nodes])
    if variable == "depth":
        return np.maximum(frame["H"][nodes], 0)  # some schemes leave small negative depths
    return frame["S" if variable == "level" else variable][nodes]
