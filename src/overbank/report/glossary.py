"""The terms that a reader needs, for the results that this report holds."""

from collections.abc import Sequence

from overbank.report.phrases import level
from overbank.report.results import DAGGER, StudyResults
from overbank.report.words import listed


def glossary(studies: Sequence[StudyResults]) -> dict[str, str]:
    if not (analysed := [results for results in studies if results.has("surrogate.nc")]):
        return {}
    analysis = analysed[0].study.analysis
    rate = analysis.floods_per_year
    in_years = f"Return periods suppose {rate or 1:g} flood{'' if rate == 1 else 's'} a year."
    terms = {
        "The surrogate": "is a quick statistical stand-in for the model, fitted to its runs.",
        "An input's law": "gives the probability of each of its values.",
        "Probabilities": "are per flood, that is per draw of the inputs, and not per year. "
        + (in_years if rate else ""),
        "The 95% quantile": "is exceeded in 5 floods out of 100.",
        f"A {level(analysis.interval)} interval": _errors_carried(analysed),
    }
    if any(results.has("hazard.csv") for results in analysed):
        terms["The 100-year value"] = (
            "is passed once in 100 years on average, and may be in any year. It is the median over "
            "all that is not known: the true one is as likely to be above as below."
        )
        terms["The mean hazard"] = (
            "is the value whose yearly frequency, averaged over all that is not known, is that of "
            "the return period. Use it where a rule says 'uncertainties included'."
        )
    terms["A share of the variance"] = (
        "is a Shapley effect: the part of an output's uncertainty that goes with one input, with "
        "its fair part of joint effects. The shares add up to 100%."
    )
    if any(len(results.laws) > 1 for results in analysed):
        terms["Dependent inputs"] = (
            "follow the stated joint law; findings are for them unless they say otherwise. "
            "Independent inputs have the same laws one by one, with the dependence ignored."
        )
        terms["A borrowed share"] = (
            "is that of an input to which the model hardly responds, but which moves with one "
            "that matters. It is no cause: changing it alone changes next to nothing."
        )
    return terms | {DAGGER: "marks a figure that the runs do not support."}


def _errors_carried(studies: Sequence[StudyResults]) -> str:
    said = ["carries the errors of the surrogate and of sampling."]
    if any(results.has("coarse.csv") for results in studies):
        said.append("With coarse runs, it has that of the gap between the two models too.")
    carrying = [results.called for results in studies if results.has_law_error]
    if not carrying:
        said.append("It leaves out errors in the model itself, and takes the input laws as exact.")
        return " ".join(said)
    where = "" if len(carrying) == len(studies) else f" in {listed(carrying)}"
    said.append(
        "On return levels and their maps, yearly means, quantiles and events, it also carries the "
        f"error that the input laws state{where}; on shares of the variance it does not. It always "
        "leaves out errors in the model itself."
    )
    return " ".join(said)
