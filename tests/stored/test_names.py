"""The names in surrogate.nc and the emulators' files are the format, whatever Python calls them."""

import importlib
import pkgutil

import overbank
from overbank import storage

NAMES = {
    "Atoms": "kriged taken step origin limits",
    "Blend": "gaps weights trust slope deviation overlap noise levels fade reach untested quiet "
    "dry_states shore",
    "Breach": "nodes along lanes opens middle length within step",
    "Classifier": "counts questions",
    "Covariance": "terms warp nuggets linear_trend shifted chaos",
    "Design": "unit states state_count",
    "Edge": "kriging trusted margin_scale inflation",
    "Emulator": "design latent floods film breaches",
    "Field": "wet_runs emulator squared_errors method scores errors coarse",
    "FieldError": "design covariances choices scales",
    "Form": "columns covariance limits centre spread logarithmic censored shift onset film uncut",
    "FusedClassifier": "classifier shifts from_coarse",
    "FusedPredictor": "regimes boundaries fine coarse blends bounds inflation coarse_x "
    "coarse_failed",
    "Gap": "form kriging state_count centre spread scale",
    "Ground": "header bed crs areas",
    "Header": "x y triangles variables units boundary origin double title date",
    "Kriging": "covariance unit y states noise nugget_share",
    "Latent": "covariances choices values basis",
    "LeftOut": "unit simulated outcomes",
    "LevelAndSpeed": "level floor speed has_level",
    "MapEmulator": "field ground check_runs check_error missed_peaks",
    "Noise": "axis knots factors",
    "Part": "form kriging inflation noises",
    "Predictor": "regimes classifier parts constants",
    "Question": "output label edge",
    "Reach": "runs scales",
    "Regimes": "labels states",
    "SeriesEmulator": "field names variables units times floors scales time_units",
    "Shore": "limits onset film",
    "Source": "surrogate states uncut",
    "Space": "ranges choices fixed scales",
    "Surrogate": "space outputs units predictor error_correlation description q2 atoms left_out",
    "Term": "kernel rates variance state",
}


def test_files_keep_their_names():
    for module in pkgutil.walk_packages(overbank.__path__, "overbank."):
        if module.name.split(".")[1] in ("surrogates", "maps", "spatial", "steps"):
            importlib.import_module(module.name)
    assert {kind: set(keys.values()) for kind, keys in storage.KEYS.items()} == {
        kind: set(keys.split()) for kind, keys in NAMES.items()
    }
