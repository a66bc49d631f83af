"""The doubts that a study inherits from the calibrations whose posteriors are its input laws.

An unreliable calibration writes its caution beside each draw in posterior_samples.csv. So the
caution travels with any copy or extract of that table, and a rule that reads the draws runs again
when it changes. An input that is fixed where a posterior has few draws is a doubt too, since those
alone say what the other inputs are there.
"""

from pathlib import Path

import numpy as np

from overbank.config.study import LawSpec
from overbank.laws.joint import posterior_draws, posterior_sets
from overbank.tables import column_kinds, read_table

CAUTION_COLUMN = "calibration_caution"
NEAR, FEWEST_NEAR = 0.2, 50  # in standard deviations of an input, and in draws; judgements


def inherited_cautions(spec: LawSpec) -> list[str]:
    """The cautions that apply to every result of this study. Reads `inputs` and `fixed`."""
    sources = {
        entry.files[0]: f"the posterior of {entry.study}"
        if entry.study
        else f"the posterior in {Path(entry.files[0]).name}"
        for name, entry in spec.inputs.items()
        if entry.law == "posterior" and name not in spec.fixed
    }
    inherited = [
        f"{source} is unreliable: {cause}"
        for file, source in sources.items()
        for cause in _causes(Path(file))
    ]
    return inherited + [
        f"only {count} of the posterior's draws have {name} near its fixed value"
        for names in posterior_sets(spec)
        for name in names
        if name in spec.fixed and not spec.fixed.keys() >= set(names)
        if (count := _draws_near(spec, name)) < FEWEST_NEAR
    ]


def _draws_near(spec: LawSpec, name: str) -> int:
    draws = posterior_draws(spec, [name])
    return int(np.sum(np.abs(draws - float(spec.fixed[name])) <= NEAR * draws.std()))


def _causes(path: Path) -> list[str]:
    """The different causes of doubt that a table of draws names; none if it has no such column."""
    if CAUTION_COLUMN not in column_kinds(path):
        return []
    table = read_table(path, text=[CAUTION_COLUMN], blanks=[CAUTION_COLUMN])
    cautions = table[CAUTION_COLUMN].dropna().unique()
    return list(dict.fromkeys(cause for caution in cautions for cause in caution.split("; ")))
