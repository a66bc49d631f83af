"""Runs of a fine model and of its thinned twin, for the benchmarks of coarse runs.

    pair = load("dyke")
    pair.fine.table                     # the inputs, the outputs, `role` and `cpu_seconds`
    pair.coarse.field("depth")          # (runs, nodes of pair.coarse.mesh)

Row i of the coarse runs is the twin of row i of the fine ones, and further coarse runs follow.
`role` is `design` or `check`: check runs are drawn from the dependent law, to be held out.

The real meshes cost too much to run 150 times here, so cheaper fine models stand in for them. Only
`official` has a real one, whose runs come from the reference data. The coarse model is always what
`thin: {}` makes of the fine one.

As a script it makes all the runs, in about 20 minutes, and records how far each coarse model lies
from its fine one. Finished runs are kept, under benchmarks/work or $OVERBANK_PAIRS.
"""

import contextlib
import os
import re
import resource
import shutil
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from common import ROOT, WORK, figure, record, reference_data
from scipy.stats import qmc
from support import make_study

from overbank.campaign.store import Shelf, run_name
from overbank.config.document import read_document
from overbank.config.load import load_config, resolve_study
from overbank.config.telemac import TelemacSpec
from overbank.design.domain import as_points, with_domain
from overbank.design.spread import spread_points
from overbank.files import digest
from overbank.laws.joint import JointLaw
from overbank.models.base import RunPlace
from overbank.models.telemac.model import TelemacModel
from overbank.models.telemac.thinned import mesh_files
from overbank.spatial import selafin

FOLDER = Path(os.environ.get("OVERBANK_PAIRS", WORK)).absolute()
SEED = 7
OFFICIAL_SECONDS = 132  # of processor time, when the reference runs were made


def dyke(folder):
    """The default mesh at half its time step."""
    shutil.copytree(ROOT / "resources", folder / "resources", dirs_exist_ok=True)
    config = read_document(ROOT / "config" / "config.yaml")
    config["model"]["keywords"] = {"TIME STEP": 5, "GRAPHIC PRINTOUT PERIOD": 48}
    return config


def official(folder):
    """The dyke on TELEMAC's own mesh of 13,648 nodes."""
    config, case = dyke(folder), reference_data("telemac/breach")
    files = {"mesh.slf": "geo_breach.slf", "mesh.cli": "geo_breach.cli"}
    files["steady.slf"] = "ini_breach.slf"
    config["model"]["files"] = {name: str(case / file) for name, file in files.items()}
    config["model"]["keywords"] = {"TIME STEP": 1, "GRAPHIC PRINTOUT PERIOD": 240}
    return config


CULM_FLOOD = """\
T Q(1) SL(2)
s m3/s m
{% for time, flow in triangular_hydrograph(28.7, qmax, tm, 3 * tm) -%}
{{ time }} {{ flow }} 23.8
{% endfor -%}
"""
CULM_POINTS = [(7250, 6230), (6350, 5750), (5620, 5050), (4100, 4800)]


def culm(folder):
    """The river Culm's own mesh, with a flood of three hours in place of its fifteen, at 4 s."""
    shutil.copytree(reference_data("telemac/culm"), folder / "case", copy_function=shutil.copyfile)
    steering = folder / "case" / "t2d_culm.cas"
    steering.write_bytes(re.sub(rb"(?m)^COMPUTATION CONTINUED.*", b"", steering.read_bytes()))
    (folder / "case" / "t2d_culm.qsl.j2").write_text(CULM_FLOOD)
    model = {"kind": "telemac", "case": "case", "steering": steering.name}
    model |= {"keywords": {"NUMBER OF TIME STEPS": 2700, "TIME STEP": 4}}
    model |= {"friction": {"factor": "ks / 30"}}
    return {
        "model": model | {"allow_peak_at": "end"},
        "inputs": uniform(ks=(20, 40), qmax=(50, 150), tm=(1500, 3600)),
        "outputs": {f"P{n}": {"at": at, "min": 0} for n, at in enumerate(CULM_POINTS, 1)},
    }


MALPASSET_HOOK = """\
import numpy as np


def start(run, reservoir, sea, ks_gorge, ks_plain):
    x, y, bed = run.mesh.x, run.mesh.y, run.mesh.bed
    side = (4655.553 - 4701.183) * (y - 4143.407) - (4392.104 - 4143.407) * (x - 4701.183)
    is_lake = (side > 0.001) & (np.hypot(x - 4500, y - 5350) > 200)
    run.set_field("WATER DEPTH", (np.where(is_lake, reservoir, sea) - bed).clip(0))
    run.set_field("BOTTOM FRICTION", np.where(x < 8000, ks_gorge, ks_plain))
"""


def malpasset(folder):
    """The Malpasset dam break for 2,400 s, on its mesh thinned to 2,000 nodes."""
    source, case = reference_data("telemac/malpasset"), folder / "case"
    keywords = {"FORTRAN FILE": None, "INITIAL CONDITIONS": None, "NUMBER OF TIME STEPS": 1200}
    keywords |= {"TIME STEP": 2, "GRAPHIC PRINTOUT PERIOD": 100}
    model = {"kind": "telemac", "steering": "t2d_malpasset-nerd.cas", "keywords": keywords}
    spec = TelemacSpec(**model, case=str(source), thin={"nodes": 2000})
    thinning = TelemacModel(spec, {}, folder).thinned.thinning
    case.mkdir()
    for name in (spec.steering, "measured.csv"):
        shutil.copyfile(source / name, case / name)
    mesh, conditions = "geo_malpasset-small.slf", "geo_malpasset-small.cli"
    mesh_files.write_selafin(source / mesh, case / mesh, thinning)
    text = mesh_files.boundary_conditions((source / conditions).read_text(), thinning)
    (case / conditions).write_text(text)
    with selafin.reading(case / mesh) as reader:
        at_rest = dict.fromkeys(["VELOCITY U", "VELOCITY V", "WATER DEPTH"], 0.0)
        header = reader.header.with_variables(dict.fromkeys(at_rest, ""))
    selafin.write(case / "start.slf", header, [(0.0, at_rest)])
    (case / "hook.py").write_text(MALPASSET_HOOK)
    keywords["PREVIOUS COMPUTATION FILE"] = "start.slf"
    return {
        "model": model | {"case": "case", "hook": "case/hook.py:start", "trace": False},
        "inputs": uniform(reservoir=(90, 102), sea=(0, 2), ks_gorge=(20, 45), ks_plain=(15, 45)),
        "outputs": {"depth": {"points": "case/measured.csv", "unit": "m", "min": 0}},
    }


def uniform(**ranges):
    return {
        name: {"law": "uniform", "min": low, "max": high} for name, (low, high) in ranges.items()
    }


# Each pair's study, and its numbers of fine design runs, check runs and further coarse runs.
PAIRS = {
    "dyke": (dyke, 150, 40, 200),
    "official": (official, 8, 30, 0),
    "culm": (culm, 16, 8, 60),
    "malpasset": (malpasset, 16, 8, 60),
}


@dataclass
class Runs:
    """The runs of one model."""

    model: TelemacModel
    points: pd.DataFrame
    shelf: Shelf

    @property
    def mesh(self):
        return self.model.mesh()

    @cached_property
    def names(self):
        case = digest(self.model.fingerprint())
        return [run_name(case, point) for point in self._points]

    @cached_property
    def table(self):
        rows = [
            self.model.extract(self.shelf.open(name))
            | {"cpu_seconds": self.shelf.record(name)["cpu_seconds"], "run": name}
            for name in self.names
        ]
        return self.points.join(pd.DataFrame(rows))

    def field(self, variable="depth"):
        """(runs, nodes): the maximum of `depth`, `level` or `speed`."""
        runs = map(self.shelf.open, self.names)
        return np.array([self.model.max_field(run, variable) for run in runs])

    def make(self, count=None):
        """Do the runs that are missing, among the first `count`."""
        for name, point in list(zip(self.names, self._points, strict=True))[:count]:
            if self.shelf.has(name):
                continue
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(self.model.root):
                place, before = RunPlace(Path(scratch), Path(scratch) / "log"), cpu_seconds()
                result = self.model.run(point, place)
                facts = {"inputs": point, "cpu_seconds": cpu_seconds() - before}
                self.shelf.save(name, facts, result, place.log)

    @property
    def _points(self):
        return self.points.drop(columns="role").to_dict("records")


@dataclass
class ReferenceRuns:
    """Runs that were made elsewhere, of which only the outputs are known."""

    table: pd.DataFrame

    def make(self):
        pass


def reference_runs():
    files = {"design": "official_mesh.csv", "check": "official_dependent.csv"}
    tables = (
        pd.read_csv(reference_data(f"dyke_breach/{file}")).assign(role=role)
        for role, file in files.items()
    )
    return pd.concat(tables, ignore_index=True)


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Pair:
    """`study` has the inputs, laws and outputs; its paths start from `folder`."""

    def __init__(self, name):
        self.name, self.folder = name, FOLDER / f"{name}_pair"
        describe, self._designed, self._checks, self._further = PAIRS[name]
        if not (self.folder / "config").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            studies = {"pair": {"runs": self._designed}}
            make_study(self.folder, describe(self.folder) | {"studies": studies})
        with contextlib.chdir(self.folder):
            self.study = with_domain(resolve_study(load_config(Path("config/config.yaml")), "pair"))

    @cached_property
    def fine(self):
        if self.name == "official":
            return ReferenceRuns(reference_runs().assign(cpu_seconds=OFFICIAL_SECONDS))
        return self._runs(self.study.model, self._points[: self._designed + self._checks], "fine")

    @cached_property
    def coarse(self):
        return self._runs(self.study.model.coarsened(), self._points, "coarse")

    def run(self, side, x):
        """The table of `fine` or `coarse` runs at these rows of inputs; missing ones are made."""
        points = pd.DataFrame(as_points(self.study, np.asarray(x))).assign(role="design")
        runs = replace(getattr(self, side), points=points)
        runs.make()
        return runs.table

    def _runs(self, spec, points, side):
        model = TelemacModel(spec, self.study.outputs, self.folder)
        return Runs(model, points, Shelf(self.folder / side))

    @cached_property
    def _points(self):
        """Written once, so that finished runs outlast a change in how designs are spread."""
        study, path = self.study, self.folder / "points.csv"
        if self.name == "official":
            return reference_runs()[[*study.varying, "role"]]
        if not path.exists():
            unit = qmc.Sobol(len(study.varying), seed=SEED).random(512)
            spread = spread_points(study)(unit[: self._designed + self._further])
            checks = JointLaw(study, order=study.varying).sample(self._checks, SEED)
            x = np.insert(spread, self._designed, checks, axis=0)
            roles = np.repeat(["design", "check", "design"], PAIRS[self.name][1:])
            pd.DataFrame(as_points(study, x)).assign(role=roles).to_csv(path, index=False)
        return pd.read_csv(path)


def load(name):
    """The pair with all its runs, of which those that are missing are made now."""
    pair = Pair(name)
    pair.fine.make()
    pair.coarse.make()
    return pair


TITLES = {
    "official": "Dyke, official mesh",
    "dyke": "Stand-in: dyke, default mesh at 5 s",
    "culm": "Stand-in: Culm, 3 hours",
    "malpasset": "Stand-in: Malpasset on 2,000 nodes",
}


def gap(pair):
    """How far each coarse twin lies from its fine run, and what it saves."""
    fine = pair.fine.table
    coarse = pair.coarse.table[: len(fine)]
    depths = [name for name, output in pair.coarse.model.outputs.items() if output.at]
    gaps = 100 * (coarse[depths] - fine[depths]).to_numpy()
    nodes = len(pair.coarse.model.case_mesh().x), len(pair.coarse.mesh.x)
    saving = fine.cpu_seconds.mean() / coarse.cpu_seconds.mean()
    said = (
        f"{nodes[0]:,} to {nodes[1]:,} nodes; {saving:.0f} times cheaper; gap "
        f"{np.median(np.abs(gaps)):.0f} cm at the median, {gaps.mean():+.0f} cm on average, "
        f"{np.abs(gaps).max():.0f} cm at worst, in {len(fine)} runs"
    )
    if "breached" in fine:
        said += f", of which {(fine.breached != coarse.breached).sum()} differ on the breach"
    return figure(TITLES[pair.name], said)


def main():
    method = (
        "Maximum depths at the output points, of a model with `thin: {}` against the same model "
        "without, at the same inputs. The official mesh's runs are those of the reference data, 30 "
        f"of them from the dependent law; they took {OFFICIAL_SECONDS} CPU-seconds each when "
        "they were made. The three stand-ins are cheap fine models for the benchmarks of coarse "
        "runs, which need more fine runs than a real mesh allows here. Their meshes are coarse "
        "already, so thinning saves less and costs more accuracy than on a real one."
    )
    record(
        "pairs", "Thinned meshes against fine ones", method, [gap(load(name)) for name in TITLES]
    )


if __name__ == "__main__":
    main()
