"""Maps on the fine mesh from coarse and fine runs together, against fine runs that were held out.

`python benchmarks/coarse_maps.py dyke` measures one case. Finished cases are kept, seed by seed.
"""

import json
import sys
import warnings
from dataclasses import dataclass

import merewether_runs
import numpy as np
import pairs
import pandas as pd
from common import WORK, figure, record
from dyke_maps import scikit_learn_process
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from overbank.maps.coarse.fit import Corrector, Twins
from overbank.maps.coarse.transfer import Transfer
from overbank.maps.emulator import dried
from overbank.maps.fit import FieldRuns
from overbank.maps.mesh_runs import MapFitter
from overbank.maps.runs import FieldDesign, StudyRuns

WET, FLOODED, DRAWS = 0.01, 0.05, 39
OFFICIAL_COST_RATIO = 30  # a run of the dyke's official mesh, over one of its thinned twin
FINE_RUNS = {0: 5, 1: 8, 2: 12}  # by seed
COARSE_RUNS = {"dyke": 200, "culm": 76, "malpasset": 76, "merewether": 84}


class Side:
    """All the runs of one mesh, in memory, as a `FieldSource` whose runs are named by number."""

    def __init__(self, model, runs, unit, states):
        self.model, self.design = model, FieldDesign(unit, states, states.max() + 1)
        self.depths = np.array([model.max_depth(run) for run in runs], np.float32).T
        self.beds = np.array([model.final_bed(run) for run in runs], np.float32).T
        self.mesh, self.ground = model.mesh, model.ground

    def runs(self, rows):
        return StudyRuns(self, list(rows), self.design.take(rows))

    def fields_kept(self, runs):
        return {"depth"}

    def max_fields(self, runs, variable):
        return np.ascontiguousarray(self.depths[:, runs])

    def final_beds(self, runs):
        return self.beds[:, runs]


@dataclass
class Case:
    """Runs that have the same number on both sides are twins, up to the number `paired`."""

    fine: Side
    coarse: Side
    designed: int  # the fine runs before this one may be fitted, and the rest are held out
    paired: int
    cost_ratio: float

    def rows(self, seed, fine_count, coarse_count):
        """Some fine runs at random; their twins, then other coarse runs."""
        order = np.random.default_rng(seed).permutation(self.designed)
        further = np.arange(self.paired, len(self.coarse.design))
        return order[:fine_count], np.append(order, further)[:coarse_count]

    @property
    def held_out(self):
        return np.arange(self.designed, len(self.fine.design))


def in_box(table, ranges):
    low, high = np.transpose(list(ranges.values()))
    return (table[list(ranges)].to_numpy() - low) / (high - low)


def telemac_case(name):
    pair = pairs.load(name)

    def side(runs):
        table = runs.table
        states = 1 - table["breached"].to_numpy(int) if "breached" in table else 0 * table.index
        opened = list(map(runs.shelf.open, runs.names))
        return Side(runs.model, opened, in_box(table, pair.study.ranges), np.array(states))

    fine, coarse = pair.fine.table, pair.coarse.table
    ratio = fine["cpu_seconds"].mean() / coarse["cpu_seconds"].mean()
    designed = int((fine["role"] == "design").sum())
    return Case(side(pair.fine), side(pair.coarse), designed, len(fine), ratio)


def merewether_case(folder=pairs.FOLDER / "merewether"):
    merewether_runs.main(folder)

    def side(*studies):
        models, tables, runs = zip(*(merewether_runs.load(s, folder) for s in studies), strict=True)
        unit = np.vstack([in_box(table, merewether_runs.RANGES) for table in tables])
        return Side(models[0], [run for own in runs for run in own], unit, np.zeros(len(unit), int))

    twins = merewether_runs.FINE_RUNS
    return Case(side("fine", "direct"), side("coarse"), twins, twins, np.nan)


def carried(case, rows):
    """The coarse runs themselves on the fine mesh: by their level, and by their depth."""
    coarse, mesh = case.coarse, case.fine.mesh()
    transfer, depths = Transfer.between(coarse.mesh(), mesh), coarse.depths[:, rows]
    wet, every = depths >= WET, slice(None)
    levels = transfer(depths + coarse.beds[:, rows], every, wet)
    floor = np.minimum(
        mesh.bed[:, None],
        mesh.bed[:, None] + transfer(coarse.beds[:, rows] - coarse.mesh().bed[:, None], every),
    )
    by_level = np.where(transfer.any(wet, every), levels - floor, 0)
    return dried(by_level, WET), dried(transfer(depths, every), WET)


def corrected(case, fine_rows, coarse_rows, new):
    """The coarse runs `new` after their correction, as the LSG model uses it: no emulator."""
    fine, coarse = case.fine.runs(fine_rows), case.coarse.runs(np.append(coarse_rows, new))
    twins = Twins.of(fine.design, coarse.design)
    field, _, unlike = MapFitter(fine, "auto", WET).carried(coarse, twins, "depth")
    runs = FieldRuns(fine.design, dried(fine.maxima("depth"), WET))
    return Corrector(runs, field, twins, WET, unlike)(slice(None))[0][:, -len(new) :]


def emulated(case, fine_rows, coarse_rows=None):
    coarse = None if coarse_rows is None else case.coarse.runs(coarse_rows)
    return MapFitter(case.fine.runs(fine_rows), "auto", WET, coarse=coarse).fit("depth")


def predicted(field, new, seed=None):
    rng, sources = np.random.default_rng(seed), [] if seed is None else field.errors
    errors = [source.draw(rng)(new.unit, new.states) for source in sources]
    return field.everywhere(field.given_regime.at(new.unit, new.states, errors)(slice(None)).T).T


def components(unit, values, new, share=0.9999):
    """scikit-learn's principal components, with a Gaussian process each: (locations, points)."""
    basis = PCA(share, svd_solver="full")
    scores = basis.fit_transform(values.T.astype(float))
    with warnings.catch_warnings(action="ignore"):
        fitted = [scikit_learn_process(unit.shape[1]).fit(unit, score) for score in scores.T]
    return basis.inverse_transform(np.column_stack([f.predict(new) for f in fitted])).T


def peers(case, fine_rows, coarse_rows, new):
    """Each way in which a user of scikit-learn might take the same runs."""
    fine, unit = case.fine.depths[:, fine_rows], case.fine.design.unit[fine_rows]
    yield "fine runs alone", components(unit, fine, new.unit)
    for name, coarse in zip(("level", "depth"), carried(case, coarse_rows), strict=True):
        trend = components(case.coarse.design.unit[coarse_rows], coarse, new.unit, 0.999)
        twins = coarse[:, : len(fine_rows)]
        yield f"coarse {name} plus a gap", trend + components(unit, fine - twins, new.unit)
        yield f"coarse {name} plus the mean gap", trend + (fine - twins).mean(1, keepdims=True)


def success_index(depths, truth):
    ours, theirs = depths > FLOODED, truth > FLOODED
    return float(((ours & theirs).sum(axis=0) / (ours | theirs).sum(axis=0)).mean())


def measure(name, case, seed):
    fine_count, coarse_count, rows = FINE_RUNS[seed], COARSE_RUNS[name], case.held_out
    fine_rows, coarse_rows = case.rows(seed, fine_count, coarse_count)
    new, truth = case.fine.design.take(rows), dried(case.fine.depths[:, rows], WET)
    wet = truth.any(axis=1)

    def error(depths, runs=slice(None)):
        return float(np.sqrt(np.mean((depths.clip(0) - truth)[wet][:, runs] ** 2)))

    field = emulated(case, fine_rows, coarse_rows)
    ours = predicted(field, new)
    draws = np.sort([predicted(field, new, draw) for draw in range(DRAWS)], axis=0)
    found = {
        "ours": error(ours),
        "alone": error(predicted(emulated(case, fine_rows), new)),
        "weight": field.coarse.get("weight", 0),
        "covered": float(((draws[1] <= truth) & (truth <= draws[-2]))[truth > 0].mean()),
        "success": success_index(ours, truth),
    }
    if name == "merewether":
        theirs = dict(peers(case, fine_rows, coarse_rows, new))
        best = min(theirs, key=lambda key: error(theirs[key]))
        found |= {"peer": error(theirs[best]), "peer_name": best}
        found["peer_success"] = success_index(theirs[best], truth)
        # No held-out run has a twin, so the fine runs that this seed did not use serve here.
        rows = np.setdiff1d(np.arange(case.designed), fine_rows)
        coarse_rows = coarse_rows[~np.isin(coarse_rows, rows)]
        truth = dried(case.fine.depths[:, rows], WET)
    alike = case.coarse.design.states[rows] == case.fine.design.states[rows]
    found["coarse"] = min(error(depths, alike) for depths in carried(case, rows))
    found["corrected"] = error(corrected(case, fine_rows, coarse_rows, rows), alike)
    return found


def same_cost(case, seed):
    """The errors of fine runs alone, as many as both sets cost: at two ratios of their costs."""
    fine_count, coarse_count, rows = FINE_RUNS[seed], COARSE_RUNS["dyke"], case.held_out
    new, truth = case.fine.design.take(rows), dried(case.fine.depths[:, rows], WET)
    for key, ratio in {"own_cost": case.cost_ratio, "official_cost": OFFICIAL_COST_RATIO}.items():
        count = round(fine_count + coarse_count / ratio)
        depths = predicted(emulated(case, case.rows(seed, count, 0)[0]), new)
        yield key, float(np.sqrt(np.mean((depths - truth)[truth.any(axis=1)] ** 2)))
        yield f"{key}_runs", count


def results(name):
    """One row for each seed."""
    folder, case = WORK / "coarse_maps", None
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}_{seed}.json" for seed in FINE_RUNS]
    for seed, path in zip(FINE_RUNS, paths, strict=True):
        if not path.exists():
            case = case or (merewether_case() if name == "merewether" else telemac_case(name))
            found = measure(name, case, seed)
            path.write_text(
                json.dumps(found | dict(same_cost(case, seed) if name == "dyke" else {}))
            )
    return pd.DataFrame([json.loads(path.read_text()) for path in paths])


def figures(name):
    table, title = results(name), name.capitalize()

    def each(values, form=".2f"):
        return ", ".join(format(value, form) for value in values)

    def ratio(what, ours, theirs, most=None):
        ratios = table[ours] / table[theirs]
        text = f"{each(ratios)} ({each(table[ours], '.3f')} m)"
        goal = (f"≤ {most}", ratios.max() <= most) if most else ()
        return figure(f"{title}: {what}", text, *goal)

    yield ratio(
        f"with {COARSE_RUNS[name]} coarse runs, against the fine alone", "ours", "alone", 1.1
    )
    if name == "dyke":
        for key, whose in {"official_cost": "the official mesh's", "own_cost": "its own"}.items():
            counts = each(table[f"{key}_runs"], "d")
            yield ratio(
                f"against the same cost at {whose} prices: {counts} fine runs", "ours", key, 0.5
            )
    if name == "merewether":
        yield ratio("against scikit-learn", "ours", "peer", 0.5)
        ours, theirs = (each(table[key], ".3f") for key in ("success", "peer_success"))
        what, is_met = f"{title}: critical success index", table["success"].min() >= 0.95
        yield figure(what, f"{ours} (scikit-learn: {theirs})", "≥ 0.95", is_met)
    yield ratio("against the coarse mesh's own error", "ours", "coarse", 0.25)
    yield ratio("a corrected coarse run, against the same", "corrected", "coarse")
    is_met = table["covered"].between(0.85, 0.97).all()
    yield figure(
        f"{title}: wet nodes within 90% bounds", each(table["covered"], ".0%"), "85–97%", is_met
    )
    yield figure(f"{title}: weight of the coarse runs", each(table["weight"]))


def main(*names):
    with threadpool_limits(1):
        rows = [row for name in names or COARSE_RUNS for row in figures(name)]
    if names:
        print(*(" | ".join(map(str, row.values())) for row in rows), sep="\n")
        return
    method = (
        "Ratios of the RMSE of the maximum depth, over held-out fine runs and the nodes that they "
        "wet. Each figure is for 5, 8 and 12 fine runs, each set drawn at random with a seed of "
        "its own. The dyke, Culm and Malpasset are the cheap "
        "stand-ins of `benchmarks/pairs.py`, each with its thinned twin; the dyke's is far cruder "
        "than the official mesh's. Merewether is ANUGA on two unrelated meshes. Each held-out "
        "run's regime is given to both sides. The coarse mesh's own error is that of its level or "
        "its depth on the fine mesh, whichever is less, in runs that end in the same regime on "
        "both; at Merewether, in the twins that were not fitted. scikit-learn has principal "
        "components with a Gaussian process each (Matérn 5/2, a length scale per input, fitted "
        "noise). It gets the best, on the held-out runs, of five ways to use the runs: the fine "
        "alone, or the coarse levels or depths plus a constant or a kriged gap. A node counts as "
        "flooded above 5 cm. Defaults were chosen with the dyke's held-out runs and Merewether's "
        "twins in view, on other seeds."
    )
    record("coarse_maps", "Maps from coarse and fine runs", method, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
