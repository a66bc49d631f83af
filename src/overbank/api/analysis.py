"""The workflow's analyses of a data frame of runs. They call the same functions as its steps."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from overbank.analysis.check import check_analysis
from overbank.analysis.runs import select_runs
from overbank.api.arguments import as_count, output_specs
from overbank.api.runs import as_frame, table_of
from overbank.api.studies import JointLaw, as_law
from overbank.api.surrogate import Surrogate
from overbank.campaign.designs import is_enough_to_analyse, over_given_points
from overbank.config.load import validated
from overbank.config.study import Study, SurrogateKind
from overbank.design.domain import with_domain
from overbank.errors import OverbankError, located, nearest
from overbank.models.outcomes import count_cautions
from overbank.threads import on_one_thread

if TYPE_CHECKING:  # the methods import what they use, so that `import overbank.api` stays quick
    from matplotlib.figure import Figure

    from overbank.analysis.hazard.curve import Hazard
    from overbank.analysis.uncertainty import Uncertainty
    from overbank.analysis.validation import ValidatedSurrogate

Tables = dict[str, pd.DataFrame]
SENSITIVITY_TABLES = ("indices", "group_indices", "rankings")
EVENT_TABLES = ("importance", "importance_parts", "importance_scores")
HAZARD_TABLES = ("hazard", "hazard_curve", "yearly_means")


@on_one_thread
def analyse_runs(
    runs: Any,
    law: JointLaw | Study,
    outputs: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    coarse: Any = None,
    events: Mapping[str, Any] | None = None,
    groups: Mapping[str, Iterable[str]] | None = None,
    analysis: Mapping[str, Any] | None = None,
    surrogate: SurrogateKind | None = None,
    max_failed: float | None = None,
    seed: int | None = None,
    verbose: bool = False,
) -> RunAnalysis:
    """Fit and validate a surrogate of `runs`, from which the analyses follow on request.

    `runs` is a data frame (runs, inputs + outputs). A run with a blank output has failed, and the
    columns `status` and `role` of runs.csv are heeded. `outputs` is a name, a list of names, or a
    dict like the config's. The other arguments are the config's keys of the same names. What is
    left out comes from the study, if `law` is one, and otherwise has the config's default.
    `coarse` is a like frame from a cheaper model, which may lack some outputs (docs/coarse.md).

    >>> law = joint_law(dict.fromkeys(["q", "k"], {"law": "uniform", "min": 0, "max": 1}))
    >>> runs = law.sample_table(24).eval("depth = 2 * q + k")
    >>> effects = analyse_runs(runs, law, "depth").shapley_effects()
    >>> effects.loc["depth", "value"].round(2).to_dict()
    {'q': 0.8, 'k': 0.2}
    """
    from overbank.analysis.validation import fit_and_validate

    joint = as_law(law)
    keys = {"analysis": analysis, "surrogate": surrogate, "max_failed": max_failed, "seed": seed}
    study = configured(joint.study, outputs=outputs, events=events, groups=groups, **keys)
    has_ranges = bool(study.ranges)  # those of a study that was planned
    study = study if has_ranges else with_domain(study)
    table = table_of(runs, study)
    design = table[table["role"] == "design"]
    cheap = None if coarse is None else _coarse_table(coarse, study)
    _require_enough_runs(study, design, cheap)

    def progress(message: str) -> None:
        if verbose:
            print(message, file=sys.stderr)

    def over(*tables: pd.DataFrame | None) -> Study:
        points = pd.concat(tables)[study.varying].to_dict("records")
        return study if has_ranges else over_given_points(study, points)

    fitted = fit_and_validate(covered := over(design, cheap), table, progress, cheap)
    if cheap is not None and not (has_ranges or fitted.surrogate.coarse_weights):
        # Coarse runs that were dropped must not widen the ranges that are taken to be covered.
        fitted = fit_and_validate(covered := over(design), table, progress)
    return RunAnalysis(covered, joint, table, progress, fitted, cheap)


def configured(study: Study, **blocks: Any) -> Study:
    """The study with those of the `blocks` that are not None, checked as a config's are."""
    given = {key: block for key, block in blocks.items() if block is not None}
    given["outputs"] = output_specs(given.get("outputs", study.outputs))
    if "seed" in given:
        given["seed"] = as_count(given["seed"], "seed", 0)
    if isinstance(given.get("analysis"), Mapping):  # a fitted law brings its floods a year
        given["analysis"] = study.analysis.model_dump(exclude_unset=True) | dict(given["analysis"])
    kept = {name: e for name, e in study.events.items() if e.output in given["outputs"]}
    checked = validated(Study, {"events": kept} | given)
    study = study.model_copy(update={key: getattr(checked, key) for key in {"events", *given}})
    check_analysis(study)
    return study


def _coarse_table(coarse: Any, study: Study) -> pd.DataFrame:
    with located("coarse"):
        frame = as_frame(coarse)
        shared = {name: out.unbounded() for name, out in study.outputs.items() if name in frame}
        if not shared:
            raise OverbankError("it has none of the outputs. Name its columns as those of `runs`.")
        return table_of(frame, study.model_copy(update={"outputs": shared}))


def _require_enough_runs(study: Study, design: pd.DataFrame, coarse: pd.DataFrame | None) -> None:
    failed = int((design["status"] == "failed").sum())
    if failed > study.max_failed * len(design):
        raise OverbankError(
            f"runs: {failed} of {len(design)} failed or lack an output. Failures are seldom "
            "random, so leaving out many biases every result. Mend them, or raise `max_failed`."
        )
    helping = 0 if coarse is None else len(select_runs(coarse))
    if not is_enough_to_analyse(max(len(design) - failed, helping), study):
        raise OverbankError(
            f"runs: {len(design) - failed} are too few for a surrogate of {len(study.ranges)} "
            "inputs; ten for each input is a fair start. `screen_inputs` needs fewer."
        )


class RunAnalysis:
    """The results of `analyse_runs`. Each is computed when it is first asked for, and kept.

    The tables are the workflow's, which docs/analysis.md describes: most have a row for each of the
    two laws, with `value`, `low`, `high`, `reliable` and `caution`. `surrogate` is the fitted
    `Surrogate`, whose arrays have the columns `law.names`.

    >>> law = joint_law({"q": {"law": "uniform", "min": 0, "max": 100}})
    >>> runs = law.sample_table(16).eval("depth = q / 50")
    >>> found = analyse_runs(runs, law, "depth", events={"wet": {"output": "depth", "above": 1.5}})
    >>> found.events().query("law == 'dependent'")[["event", "value", "reliable"]].round(2)
      event  value  reliable
    1   wet   0.25      True
    >>> figure = found.plot("cdfs")
    """

    def __init__(
        self,
        study: Study,
        law: JointLaw,
        runs: pd.DataFrame,
        progress: Callable[[str], None],
        fitted: ValidatedSurrogate,
        coarse: pd.DataFrame | None = None,
    ) -> None:
        from overbank.analysis.support import gather_evidence

        self.study, self.law, self._progress = study, law, progress
        self.surrogate = Surrogate.of(fitted.surrogate, [law.names])
        cautions = count_cautions(select_runs(runs)["reason"])
        evidence = gather_evidence(study, fitted.surrogate, runs, fitted.predictions, cautions)
        self._analysed = study, fitted.surrogate, evidence
        self._fit = {
            "runs": runs,
            "validation": fitted.validation,
            "predictions": fitted.predictions,
        }
        if coarse is not None:
            from overbank.analysis.coarse import compare_meshes

            meshes = compare_meshes(study, fitted.surrogate, runs, coarse)
            self._fit |= {"coarse_runs": coarse, "coarse": meshes}

    def quantiles(self) -> pd.DataFrame:
        """A row for each law, output and probability."""
        return self.table("quantiles")

    def events(self) -> pd.DataFrame:
        """The probability of each event under each law."""
        return self.table("events")

    def hazard(self) -> pd.DataFrame:
        """A row for each law, output and return period of `analysis`."""
        return self.table("hazard")

    @on_one_thread
    def design_floods(self) -> pd.DataFrame:
        """The likeliest inputs that give each return level. Run the model there to verify them."""
        from overbank.analysis.hazard.design_floods import design_floods

        return design_floods(*self._analysed[:2], self.hazard())

    def hazard_difference(self, baseline: RunAnalysis) -> pd.DataFrame:
        """These return levels and yearly means, less those of the `baseline`."""
        from overbank.analysis.hazard.differences import differences

        if not isinstance(baseline, RunAnalysis):
            raise OverbankError("baseline: give what `analyse_runs` returned for the other study.")
        both = {"baseline": baseline._hazard, "study": self._hazard}
        return differences(both, self.study.analysis.interval).drop(columns=list(both))

    def indices(self) -> pd.DataFrame:
        """A row for each law, output, index (`first`, `total` or `shapley`) and input."""
        return self.table("indices")

    def shapley_effects(self) -> pd.DataFrame:
        """The Shapley effects under the law that was given, indexed by output and input."""
        rows = self.indices()
        rows = rows[(rows["index"] == "shapley") & (rows["law"] == self._stated_law)]
        return rows.set_index(["output", "input"])[["value", "low", "high", "reliable", "caution"]]

    def table(self, name: str) -> pd.DataFrame:
        """The table that the workflow writes to results/STUDY/NAME.csv."""
        from overbank.analysis.uncertainty import COLUMNS as UNCERTAINTY_TABLES

        if name in self._fit:
            return self._fit[name].copy()
        if name in UNCERTAINTY_TABLES:
            return self._uncertainty.tables[name].copy()
        if name in SENSITIVITY_TABLES:
            return self._sensitivity[name].copy()
        if name in EVENT_TABLES:
            return self._importance[name].copy()
        if name in HAZARD_TABLES:
            return self._hazard.tables[name].copy()
        if name == "hazard_importance":
            return self._hazard_importance.copy()
        known = [*self._fit, *UNCERTAINTY_TABLES, *SENSITIVITY_TABLES, *EVENT_TABLES]
        known += [*HAZARD_TABLES, "hazard_importance"]
        raise OverbankError(f"there is no table '{name}'. {nearest(str(name), known)}")

    def samples(self, law: str | None = None) -> pd.DataFrame:
        """The draws of samples.nc: (16,384, inputs + outputs), with labels as text.

        `law` is `dependent` or `independent`; by default it is the law that was given.
        """
        from overbank.analysis.uncertainty import sample_table

        samples, law = self._uncertainty.samples, law or self._stated_law
        if law not in samples:
            raise OverbankError(f"law: {nearest(str(law), samples)}")
        return sample_table(self.study, self.surrogate, samples[law])

    @on_one_thread
    def plot(self, name: str) -> Figure:
        """A figure of the report, by the name of its file in results/STUDY/figures/."""
        from overbank.report.in_memory import ResultsInMemory, draw_figure, section_of

        _, surrogate, _ = self._analysed
        if section_of(name) == "hazard":
            tables = self._fit | self._hazard.tables
            return draw_figure(name, ResultsInMemory(self.study, tables, {}, surrogate))
        tables = self._fit | self._uncertainty.tables
        if section_of(name) == "sensitivity":
            tables |= self._sensitivity
        elif section_of(name) == "importance":
            tables |= self._importance
        samples = {law: self.samples(law) for law in self._uncertainty.samples}
        return draw_figure(name, ResultsInMemory(self.study, tables, samples, surrogate))

    @property
    def _stated_law(self) -> str:
        return "dependent" if self.law.dependent else "independent"

    @cached_property
    @on_one_thread
    def _uncertainty(self) -> Uncertainty:
        from overbank.analysis.uncertainty import analyse_uncertainty

        return analyse_uncertainty(*self._analysed, self._progress)

    @cached_property
    @on_one_thread
    def _hazard(self) -> Hazard:
        from overbank.analysis.hazard.curve import analyse_hazard

        if not (self.study.analysis.return_periods and self.surrogate.outputs):
            raise OverbankError(
                "a hazard curve needs a numeric output, and return periods. Give `analyse_runs` "
                "analysis={'floods_per_year': 1, 'return_periods': [100, 1000]}."
            )
        return analyse_hazard(*self._analysed, self._progress)

    @cached_property
    @on_one_thread
    def _hazard_importance(self) -> pd.DataFrame:
        from overbank.analysis.hazard.ranking import rank_inputs

        return rank_inputs(*self._analysed[:2], self.hazard(), self._progress)

    @cached_property
    @on_one_thread
    def _sensitivity(self) -> Tables:
        from overbank.analysis.sensitivity import analyse_sensitivity

        return analyse_sensitivity(*self._analysed, self._progress)

    @cached_property
    @on_one_thread
    def _importance(self) -> Tables:
        from overbank.analysis.classifiers import classify_events
        from overbank.analysis.importance import analyse_importance

        if not self.study.events:
            raise OverbankError("this ranks the inputs for each event. Give `analyse_runs` events.")
        learnt = classify_events(self.study, select_runs(self._fit["runs"]), self._progress)
        return learnt | analyse_importance(*self._analysed, learnt["classifiers"], self._progress)
