"""What the observations say of the inputs, and whether the model can explain them."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import chdtrc

from overbank.calibration.discrepancy.allowance import HIDDEN_OVER_SHOWN
from overbank.calibration.mcmc.chains import MAX_R_HAT, MIN_ESS
from overbank.config.study import Study
from overbank.report import phrases
from overbank.report.results import DAGGER, StudyResults, marked
from overbank.report.section import Cover, Section
from overbank.report.sections import calibration_figures as figures
from overbank.report.words import counted, fixed, listed, number, percent, to_width, with_unit

# These thresholds are judgements.
TIED = 0.9  # the rank correlation above which the data hardly tell two inputs apart
UNLIKELY = 1e-3  # the p-value under which a misfit exceeds its stated errors
# Results that were stored without a verdict are doubted if over CROWDED of the posterior lies in
# the last EDGE of the prior.
EDGE, CROWDED = 0.02, 0.5
ALLOWANCES = {
    "scatter": "The observations scatter more than their stated errors allow, but in no pattern. "
    "A further error of inferred size was added, and the intervals include it.",
    "model_error": "The errors as given cannot explain the misfit, so the model's own error was "
    "allowed for, and the intervals are wider for it. Part of that error looks just like a change "
    "of the inputs. No observation can measure that part: its scale is assumed to be "
    f"{HIDDEN_OVER_SHOWN:g} times the misfit that shows.",
}


def build(results: StudyResults, section: Section) -> None:
    if not results.has("posterior.csv"):
        return
    study = results.study
    table = results.table("posterior.csv", ["input", "unit", "mode", "best", "caution"])
    table = table.set_index("input")
    tree = xr.load_datatree(results.folder / "chains.nc")
    if not tree.attrs["converged"]:
        _unconverged(tree, section)
        return
    draws, prior = _draws_in(tree["posterior"]), _draws_in(tree["prior"])
    fit = results.table("fit.csv", ["output", "time"])
    caution = _caution(study, table, fit, draws, prior)
    _findings(results, table, draws, len(fit), bool(caution), section)
    if results.has("quantiles.csv"):
        section.finding(
            "This study's probabilities are under the input laws, before the observations.",
            "To forecast from the posterior, make it the law of another study.",
            minor=True,
        )
    _doubts(results, caution, fit, tree.attrs, section)
    level = phrases.level(study.analysis.interval)
    with section.annex():
        section.text(
            f"The input laws are the prior. {_method(tree)} The largest R-hat is "
            f"{fixed(table['r_hat'].max(), 3)} and the smallest effective sample "
            f"{fixed(table['ess_bulk'].min(), 0)}. "
            + (
                "The model was replaced by a surrogate, whose error is counted in the likelihood."
                if results.has("runs.csv")
                else "The model itself was called."
            )
        )
    if allowed := ALLOWANCES.get(tree.attrs.get("allowance", "none")):
        section.text(allowed)
    section.table(
        _estimates(results, table, draws, bool(caution)),
        f"The posterior, with {level} credible intervals. The best fit is the one draw that "
        "explains the observations best, so its values go together."
        + (f" {DAGGER} marks a value that is unreliable." if caution else ""),
    )
    order = figures.determined_first(table)
    section.figure(
        figures.margins(study, draws, prior, order),
        "calibration_margins",
        "What was believed of each input before the observations (the prior), and after (the "
        "posterior). Where the two match, the observations say nothing.",
        None if caution else Cover.POSTERIOR,
    )
    if len(numbers := [name for name in order if name not in study.choices]) > 1:
        section.figure(
            figures.pairs(study, draws, numbers),
            "calibration_pairs",
            "Draws of the posterior in pairs, with their rank correlation. A thin cloud is a "
            "trade-off: the observations fix a combination of the two inputs.",
        )
    inside = fit["observed"].between(fit["low"], fit["high"]).mean()
    caption = f"The {level} band, errors included, holds {percent(inside)} of all observations."
    if len(single := fit[fit["time"].isna()]):
        section.figure(
            figures.single_values(study, single),
            "calibration_values",
            f"The fit to single values. {caption}",
            Cover.OTHER,
        )
    if len(series := fit[fit["time"].notna()]):
        section.figure(
            figures.series(study, series),
            "calibration_series",
            f"The fit over time. {caption}",
            Cover.OTHER,
        )
    if len(errors := draws.drop(columns=table.index).columns):
        quantiles = (
            draws[errors].quantile([0.05, 0.5, 0.95]).T.set_axis(["5%", "Median", "95%"], axis=1)
        )
        section.table(
            quantiles.reset_index(names="Parameter"),
            "The error model, inferred with the inputs: sigma is the error relative to the mean "
            "observation, and phi its correlation from one step to the next.",
        )


def _draws_in(group: xr.DataTree | xr.DataArray) -> pd.DataFrame:
    """A group of chains.nc as a table, with a column for each unknown and choices as indices."""
    return pd.DataFrame(
        {v.attrs["long_name"]: v.to_numpy().ravel() for v in group.data_vars.values()}
    )


def _method(tree: xr.DataTree) -> str:
    chains = tree["posterior" if tree.attrs["converged"] else "warmup_posterior"].sizes["chain"]
    sampler = tree.attrs["sampler"].capitalize().replace("Dram", "DRAM").replace("_", " ")
    return f"{chains} chains of {sampler} took {counted(tree.attrs['steps'], 'step')} each."


def _unconverged(tree: xr.DataTree, section: Section) -> None:
    section.warning(
        "The calibration did not converge, so it gives no estimate.",
        "Raise calibration.max_steps, fix inputs that the data cannot tell apart, or check that "
        "the observations' errors are not understated.",
    )
    section.text(
        f"{_method(tree)} A result needs R-hat at most {MAX_R_HAT}, and {MIN_ESS} effective "
        "samples in both the bulk and the tails, for every unknown."
    )
    rows = [
        {"Unknown": v.attrs["long_name"], "R-hat": fixed(v.attrs["r_hat"], 3)}
        | {"Effective samples": fixed(v.attrs["ess_bulk"], 0)}
        for v in tree["warmup_posterior"].data_vars.values()
    ]
    section.table(pd.DataFrame(rows), "How far the chains are from converging.")


def _summary(study: Study, name: str, row: pd.Series, draws: pd.DataFrame) -> tuple[str, str]:
    """The most probable value, and how sure it is."""
    if name in study.choices:
        share = (draws[name] == study.choices[name].index(row["mode"])).mean()
        return row["mode"], f"probability {percent(share)}"
    values = float(row["mode"]), row["low"], row["high"]
    mode, low, high = (to_width(value, *values[1:]) for value in values)
    return with_unit(mode, study.inputs[name].unit), f"{low} to {high}"


def _findings(
    results: StudyResults,
    table: pd.DataFrame,
    draws: pd.DataFrame,
    count: int,
    doubted: bool,
    section: Section,
) -> None:
    study, determined = results.study, table[table["determined"]]
    if doubted:
        section.finding(
            "The observations give no reliable value of the inputs.",
            f"The table of the posterior has what they suggest, marked {DAGGER}.",
        )
        return
    if len(determined):
        said = [
            "{} at {} ({})".format(
                results.named(str(name)), *_summary(study, str(name), row, draws)
            )
            for name, row in determined.iterrows()
        ]
        section.finding(
            f"The observations put {listed(said)}.",
            f"Most probable values and {phrases.level(study.analysis.interval)} credible "
            f"intervals, from {counted(count, 'observation')}.",
        )
    if len(blind := table.index[~table["determined"]]):
        section.finding(
            f"The observations cannot determine {listed(map(results.named, blind))}.",
            "The posterior is nearly the prior there: those values are assumed, not inferred.",
        )
    numbers = [name for name in table.index if name not in study.choices]
    tied = figures.thinned(draws[numbers]).corr("spearman").stack().abs()
    close = (map(results.named, pair) for pair in tied[tied > TIED].index if pair[0] < pair[1])
    if pairs := [" with ".join(pair) for pair in close]:
        section.finding(
            f"The posterior ties {listed(pairs)}.",
            "Each makes up for the other: use them together, as in posterior_samples.csv.",
        )


def _caution(
    study: Study, table: pd.DataFrame, fit: pd.DataFrame, draws: pd.DataFrame, prior: pd.DataFrame
) -> str:
    """Why the posterior is unreliable. Release 0.1.0 stored no verdict, so its files are judged."""
    if "caution" in table:
        return str(table["caution"].fillna("").iloc[0])
    causes = []
    if _exceeds_stated_errors(fit["score"].dropna()):
        causes.append("the model cannot explain the observations within their stated errors")
    numbers = prior.drop(columns=list(study.choices))
    below = (draws[numbers.columns] < numbers.quantile(EDGE)).mean()
    above = (draws[numbers.columns] > numbers.quantile(1 - EDGE)).mean()
    if len(crowded := numbers.columns[np.maximum(below, above) > CROWDED]):
        causes.append(f"the posterior of {listed(crowded)} lies at the very end of the prior")
    return "; ".join(causes)


def _exceeds_stated_errors(scores: pd.Series) -> bool:
    """A χ² test of the misfits, which are in standard deviations."""
    return bool(len(scores) and chdtrc(len(scores), (scores**2).sum()) < UNLIKELY)


def _doubts(
    results: StudyResults, caution: str, fit: pd.DataFrame, facts: dict, section: Section
) -> None:
    """Warn of an unreliable posterior, of understated errors, and of a model that gave NaN."""
    scores = fit["score"].dropna()
    misfit = ""
    if _exceeds_stated_errors(scores):
        misfit = (
            f"Misfits are {number(np.sqrt((scores**2).mean()), 2)} times their stated errors, "
            f"worst at {results.named(fit['output'][scores.abs().idxmax()])}: check those rows."
        )
    allowance = facts.get("allowance", "none")
    if caution:
        said = [f"{cause[0].upper()}{cause[1:]}." for cause in caution.split("; ")]
        said += [misfit] if misfit else []
        if allowance == "model_error":
            said.append(
                "The intervals were widened for the model's error, by an assumption that the data "
                "cannot check. The cure is a model that fits, or laws that let it."
            )
        section.warning(
            "The posterior is unreliable, and so is every study that uses it.", " ".join(said)
        )
    elif allowance == "scatter":
        section.finding(
            "The stated errors are too small, so a further error was inferred.",
            f"The intervals include it. {misfit}".strip(),
        )
    if undefined := facts["undefined_evaluations"] / facts["evaluations"]:
        section.warning(
            f"The model gave no number at {percent(undefined)} of the points tried.",
            "The calibration took those points to be impossible.",
        )


def _estimates(
    results: StudyResults, table: pd.DataFrame, draws: pd.DataFrame, doubted: bool
) -> pd.DataFrame:
    study = results.study
    rows = [
        [
            marked(results.named(str(name), first=True), doubted),
            *_summary(study, str(name), row, draws),
            row["best"]
            if name in study.choices
            else to_width(float(row["best"]), row["low"], row["high"]),
            "yes" if row["determined"] else "no",
            fixed(row["r_hat"], 3),
            fixed(row["ess_bulk"], 0),
        ]
        for name, row in table.iterrows()
    ]
    headings = ["Input", "Mode", "Interval", "Best fit", "Determined", "R-hat", "Effective samples"]
    return pd.DataFrame(rows, columns=headings)
