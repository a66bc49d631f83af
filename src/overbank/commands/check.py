from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overbank.commands.terminal import DEFAULT_CONFIG, ConfigFile, print_table
from overbank.errors import OverbankError

if TYPE_CHECKING:
    from overbank.campaign.case import Case
    from overbank.campaign.study_plan import StudyPlan
    from overbank.commands.coarse_verdict import CheckRun
    from overbank.config.study import Point
    from overbank.models.base import Model, StoredRun

_WORTHWHILE_RATIO = 3  # of a fine run's cost to a coarse one's (a judgement)


def check(
    study: Annotated[
        str | None, typer.Argument(help="The study to draw and run; by default the first.")
    ] = None,
    run: Annotated[bool, typer.Option(help="Do the run, here and now.")] = True,
    ranks: Annotated[
        int | None, typer.Option(min=1, help="MPI ranks of that run; by default the study's.")
    ] = None,
    each_input: Annotated[
        bool, typer.Option(help="Also move each input in a run of its own, to see that it acts.")
    ] = False,
    configfile: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Validate everything, draw the mesh with the points, and do one run at the central values.

    A study with coarse runs has both of its meshes drawn, and one run of each compared.
    """
    from overbank.campaign.plan import Plan

    planned = Plan(configfile)
    planned.check()
    plan = planned.study(study) if study else planned.studies[0]
    print(f"{configfile} and the files that it names are valid.")
    meshes = [mesh for mesh in plan.meshes if mesh.case]
    if not meshes:
        return
    point = _central(plan)
    undrawn = [mesh for mesh in meshes if not _draw_mesh(mesh, point)]
    if not run:
        return
    results = [_run_once(mesh, point, mesh.ranks(instead=ranks)) for mesh in meshes]
    for mesh in undrawn:  # some models learn their mesh from their first run
        _draw_mesh(mesh, point)
    if len(results) == 2:
        _compare(plan, point, *results)
    if each_input and plan.case:
        from overbank.commands.each_input import refuse_inputs_without_effect

        refuse_inputs_without_effect(plan, point, lambda p: _run_once(plan, p, plan.ranks(ranks)))


def _draw_mesh(plan: StudyPlan, point: Point) -> bool:
    """Whether it had a mesh to draw."""
    from overbank.campaign.plan import RESULTS
    from overbank.models.spatial import SpatialModel

    if not (plan.case and isinstance(model := plan.case.model, SpatialModel) and model.knows_mesh):
        return False
    from overbank.report.sections.case import draw_case
    from overbank.report.style import save_figure

    outputs, mesh = plan.study.outputs, model.mesh()
    places = {output.at: name for name, output in reversed(outputs.items()) if output.at}
    polygons = [o.polygon for o in outputs.values() if isinstance(o.polygon, list)]
    name, which = ("check_coarse", "coarse mesh") if plan.part else ("check", "mesh")
    stem, shown = RESULTS / plan.study.name / name, model.overview(point)
    save_figure(draw_case(mesh, places, polygons, shown), stem)
    print(f"The {which} ({len(mesh.x):,} nodes) and the points are drawn in {stem}.png")
    for line in shown.lines:
        print(line)
    return True


def _compare(plan: StudyPlan, point: Point, coarse: CheckRun, fine: CheckRun) -> None:
    from overbank.commands.coarse_verdict import verdict

    rows = []
    for name, output in plan.study.outputs.items():
        one, other = fine.values[name], coarse.values.get(name, "")
        gap = "" if output.series or output.regime or other == "" else _shown(other - one)
        rows.append([name, _shown(one), _shown(other), gap, output.unit])
    print("The two runs, side by side:")
    print_table(("output", "fine", "coarse", "coarse - fine", "unit"), rows)
    ratio = fine.core_seconds / max(coarse.core_seconds, 1e-4)  # runs are timed to 0.1 ms
    print(
        f"A fine run costs {ratio:,.1f} times as much as a coarse one: {fine.core_seconds:,.3g} "
        f"core-seconds against {coarse.core_seconds:,.3g}."
    )
    if ratio < _WORTHWHILE_RATIO:
        print("Coarse runs this costly save little. `coarse.model` can make them cheaper.")
    for line in verdict(plan.study.outputs, fine, coarse, partial(_with_step, plan, point)):
        print(line)


def _with_step(plan: StudyPlan, point: Point, seconds: float) -> CheckRun:
    """The thinned run again. It goes to the store, where it counts if the user takes that step."""
    from overbank.campaign.case import Case

    coarse = plan.coarse
    assert coarse and coarse.case
    spec: Any = coarse.study.model
    study = coarse.study.model_copy(update={"model": spec.with_time_step(seconds)})
    print(f"The coarse run again, with a time step of {seconds:g} s", flush=True)
    return _stored(Case(study, coarse.case.store), point, coarse.ranks(None))


def _central(plan: StudyPlan) -> Point:
    """Medians, or mid-range for a posterior to come; the first run if constraints forbid that."""
    from overbank.design.domain import feasible
    from overbank.design.sweep import median_of as median

    study = plan.study
    point = {
        name: (low + high) / 2 if study.inputs[name].study else median(study, name)
        for name, (low, high) in study.ranges.items()
    } | study.fixed
    first = [*feasible(study, [point]), *plan.design.points, point][0]
    return {name: first[name] for name in study.inputs}  # a table's row holds outputs too


def _run_once(plan: StudyPlan, point: Point, ranks: int) -> CheckRun:
    study = plan.study
    assert plan.case
    shown = ", ".join(f"{key} = {_shown(point[key])}" for key in study.inputs)
    print(
        f"One run of {plan.title} at {shown}" + (f", on {ranks} ranks" if ranks > 1 else ""),
        flush=True,
    )
    trial = _stored(plan.case, point, ranks)
    rows = ([key, _shown(value), study.outputs[key].unit] for key, value in trial.values.items())
    print_table(("output", "value", "unit"), rows)
    _print_doubts(trial.model, trial.run, bool(study.maps))
    print(f"It took {trial.seconds:.1f} s. `overbank plan` gives the whole cost.")
    return trial


def _stored(case: Case, point: Point, ranks: int) -> CheckRun:
    """Through the store, so that a second check costs nothing and the plan has a timed run."""
    from overbank.campaign.manifest import Manifest
    from overbank.campaign.store import run_name
    from overbank.campaign.worker import work
    from overbank.commands.coarse_verdict import CheckRun
    from overbank.config.coarse import HOW_TO_MEND_COARSE
    from overbank.models.outcomes import OutputRejected, accepted

    study, name, shelf = case.study, run_name(case.name, point), case.shelf
    case.store.create()
    if shelf.failure(name, study.outputs):
        shelf.forget_failure(name)
    manifest = Manifest(
        title="check",
        store=study.store,
        **case.for_jobs(),
        outputs=study.outputs,
        runs={name: point},
        again=[name] if shelf.has(name) and case.model.shortfall(shelf.open(name)) else [],
        ranks=ranks,
    )
    if work(manifest):
        raise OverbankError("the run was interrupted; its cause is given above.")
    which, cure = ("coarse run", f"\n{HOW_TO_MEND_COARSE}.") if study.is_coarse else ("run", "")
    if failure := shelf.failure(name, study.outputs):
        raise OverbankError(
            f"the {which} failed: {failure['reason']}\nIts log is {shelf.log(name)}{cure}"
        )
    run, record = shelf.open(name), shelf.record(name)
    try:  # an earlier run may not give today's outputs
        values = accepted(case.model.extract(run), study.outputs, study.is_coarse)
    except OutputRejected as rejection:
        raise OverbankError(f"the {which} failed: {rejection}{cure}") from None
    return CheckRun(case.model, run, values, record["seconds"], record["ranks"])


def _print_doubts(model: Model[Any], run: StoredRun, maps: bool) -> None:
    from overbank.models.peaks import CURES
    from overbank.models.spatial import SpatialModel

    if not isinstance(model, SpatialModel):
        return
    for name, note in model.banks(run).items():
        print(f"{name}: {note}.")
    cautions = model.cautions(run)
    if maps and (on_map := model.map_caution(run)):
        cautions["the maps"] = on_map
    for caution in dict.fromkeys(cautions.values()):
        names = ", ".join(name for name in cautions if cautions[name] == caution)
        print(f"Warning, no flood's peak in {names}: {caution}. {CURES.get(caution, '')}")


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"a series of {len(value)} values"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
