"""How often the 90% interval of a return level holds the truth, from a record of 30 to 50 years.

python benchmarks/record_coverage.py [RECORDS through a study, in all] [FITS alone, a family]
"""

import contextlib
import io
import json
import sys
import tempfile
from functools import cache
from pathlib import Path

import common
import numpy as np
import pandas as pd
from analysed import results_of
from hazard_cases import hazard_study
from ruamel.yaml import YAML
from scipy import stats

from overbank.analysis.hazard import law_error
from overbank.analysis.hazard.curve import analyse_hazard
from overbank.laws.fitting.folder import write_laws
from overbank.laws.fitting.peaks import PeakChoices, Peaks, fit_peaks
from overbank.laws.fitting.procedure import FitOptions, fit_file
from overbank.steps.analysed import read_surrogate

PERIODS = np.array([100, 1000, 10_000])
SEED = 2  # the prior was chosen on records of another seed
RUNS, RANGE = 16, [1, 30_000]
POINTS_A_LAW = 512  # for the sake of time; one input needs fewer than a study takes
THRESHOLD, RATE = 150, 3  # of peaks over a threshold
WORK = common.WORK / "record_coverage"


def logistic(k):
    return lambda u: 200 + 35 * ((u / (1 - u)) ** k - 1) / k


# Each family's quantile function, from a parameter that every record draws within these limits.
FAMILIES = {
    "GEV, shape −0.1 to 0.2": ((-0.1, 0.2), lambda xi: stats.genextreme(-xi, 200, 60).ppf),
    "Gumbel": ((40, 70), lambda scale: stats.gumbel_r(200, scale).ppf),
    "log-normal": ((0.3, 0.6), lambda sd: stats.lognorm(sd, scale=200).ppf),
    "log-Pearson III": ((-0.5, 0.5), lambda g: lambda u: 10 ** stats.pearson3.ppf(u, g, 2.3, 0.2)),
    "generalised logistic": ((0.1, 0.25), logistic),
    "peaks over a threshold": ((-0.1, 0.2), lambda xi: stats.genpareto(xi, THRESHOLD, 50).ppf),
}
BEYOND = {
    f"GEV, shape {xi:g}".replace("-", "−"): ((xi, xi), FAMILIES["GEV, shape −0.1 to 0.2"][1])
    for xi in (-0.2, 0.3, 0.4)
}


def depth(flow):
    return {"y": 0.1 * flow**0.6}


def simulated(family, number):
    """A record's floods, their number a year, and the true return levels."""
    limits, law = (FAMILIES | BEYOND)[family]
    random = np.random.default_rng([SEED, [*FAMILIES, *BEYOND].index(family), number])
    quantile, years = law(random.uniform(*limits)), random.integers(30, 51)
    rate = RATE if family == "peaks over a threshold" else 1
    count = random.poisson(rate * years) if rate > 1 else years
    return quantile(random.random(count)).clip(1), count / years, quantile(1 - 1 / (rate * PERIODS))


def side(truth, table):
    """−1 where the interval lies below the truth, 1 above it, and 0 where it holds it."""
    return ((truth < table["low"]).astype(int) - (truth > table["high"])).tolist()


def by_the_fit(family, number):
    flows, rate, truth = simulated(family, number)
    is_annual = family != "peaks over a threshold"
    peaks = Peaks(flows, rate, is_annual=is_annual, threshold=None if is_annual else THRESHOLD)
    fit = fit_peaks(peaks, {}, PeakChoices(), np.random.default_rng(number))
    return side(truth, fit.return_levels(PERIODS))


class Site:
    """One surrogate of the depth, whose runs span the floods of every record."""

    def __init__(self, folder):
        study = hazard_study({"flow": {"law": "loguniform", "min": RANGE[0], "max": RANGE[1]}})
        results_of(folder, study, depth, RUNS)
        self.folder, (self.surrogate, self.evidence) = folder, read_surrogate(study, folder)
        # Every record would draw the same sample paths again, from the same seeds.
        vars(self.surrogate)["paths"] = cache(self.surrogate.paths)

    def by_a_study(self, family, number):
        flows, rate, truth = simulated(family, number)
        pd.DataFrame({"flow": flows}).to_csv(file := self.folder / "peaks.csv", index=False)
        fitted = fit_file(file, FitOptions(per_year=rate)).fitted
        blocks = YAML(typ="safe").load(write_laws(fitted, self.folder / "floods"))
        study = hazard_study(
            {"flow": blocks["inputs"]["flow"] | {"range": RANGE}},
            return_periods=PERIODS.tolist(),
            **blocks["analysis"],
        )
        found = analyse_hazard(study, self.surrogate, self.evidence, lambda text: None)
        return side(depth(truth)["y"], found.tables["hazard"].query("law == 'dependent'"))


def sides(way, families, count):
    """By family, (records, periods). Finished records are kept."""
    WORK.mkdir(parents=True, exist_ok=True)
    file = WORK / f"{way.__name__}.json"
    done = json.loads(file.read_text()) if file.exists() else {}
    for number in range(count):
        for family in families:
            if len(done.setdefault(family, [])) <= number:
                with contextlib.redirect_stderr(io.StringIO()):
                    done[family].append(way(family, number))
        file.write_text(json.dumps(done))
    return {family: np.array(done[family][:count]) for family in families}


def row(what, found, least, most=1):
    held = (found == 0).mean(axis=0)
    measured = f"{', '.join(f'{share:.0%}' for share in held)} of {len(found)} records"
    target = f"{least:.0%} to {most:.0%}" if most < 1 else f"at least {least:.0%}"
    below = f"; {(found < 0).mean():.0%} of intervals are too low"
    return common.figure(what, measured + below, target, least <= held.min() <= held.max() <= most)


def rows(way, found):
    pooled = np.vstack([found[family] for family in FAMILIES])
    yield row(f"{way}: the 100-, 1,000- and 10,000-year levels, six families", pooled, 0.85, 0.95)
    for family, own in found.items():
        yield row(f"{way}: {family}", own, 0.8)


def main(records=204, fits=60):
    each = int(records) // len(FAMILIES)
    usual, law_error.ROWS = law_error.ROWS, POINTS_A_LAW
    with tempfile.TemporaryDirectory() as folder:
        studied = sides(Site(Path(folder)).by_a_study, FAMILIES, each)
    fitted = sides(by_the_fit, FAMILIES | BEYOND, int(fits))
    method = (
        "Each record has 30 to 50 years, and its own parameter within its family: a log-normal's "
        "sdlog is 0.3 to 0.6, log-Pearson III's skew −0.5 to 0.5, a generalised logistic's shape "
        f"0.1 to 0.25, and {RATE} peaks a year pass a threshold with a shape of −0.1 to 0.2. "
        "`overbank fit` gets the flows and their number a year, and no other option. Its laws.yaml "
        f"then goes through the hazard analysis of a study, on one surrogate of {RUNS} runs of a "
        "depth that grows as the flow to the power 0.6. To save time, each plausible law is "
        f"sampled at {POINTS_A_LAW} points, where a study takes {usual:,}. The rows of the fit "
        "alone check the flow on more records, the same ones first, and are told the threshold. "
        f"The default prior was chosen among seven on other records. With {each} records, a share "
        f"is known only to about ±{100 * np.sqrt(0.9 * 0.1 / each):.0f} points."
    )
    figures = [*rows("Fit and study", studied), *rows("Fit alone", fitted)]
    common.record("record_coverage", "Intervals of return levels", method, figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
