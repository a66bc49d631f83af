"""Ranks, user Fortran, the launcher and the install."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from dyke import GAIA, P7, POINT

from overbank.errors import OverbankError
from overbank.models.base import RunFailed, RunInterrupted
from overbank.models.telemac import install, launcher, mpi
from overbank.models.telemac.solver import find_solver

RANKS_TOLERANCE = 0.01  # metres; docs/telemac.md states it
FRICTION = """\
      SUBROUTINE USER_STRCHE
      USE DECLARATIONS_TELEMAC2D
      CHESTR%R = CHESTR%R * VALUE
      END
"""


def site_build():
    """Lines that load a TELEMAC, as a site's module would."""
    environment = find_solver("v9.0.0").environment
    changed = environment.items() - os.environ.items()
    return [f"export {name}={shlex.quote(value)}" for name, value in sorted(changed)]


def test_two_ranks_agree_with_one_and_share_a_partition(dyke):
    model = dyke.staged(dyke.model({"P7": P7, "river": {"at": (2600, 13)}}))
    model.prepare()
    run = dyke.run(model, ranks=2)
    assert model.extract(run) == pytest.approx(dyke.outputs(model), abs=RANKS_TOLERANCE)
    with run.open("run.log") as log:
        assert b"OF THE GROUP OF 2" in b" ".join(log.read().split())
    (partition,) = (model.root / "prepared").iterdir()
    made = partition.stat().st_mtime_ns
    assert dyke.outputs(model, ranks=2, ks=12.0) != model.extract(run)
    assert [path.stat().st_mtime_ns for path in (model.root / "prepared").iterdir()] == [made]


def test_lone_copies_are_not_taken_for_ranks(dyke):
    copies = """sh -c '"$0" & "$0"; wait'"""
    with pytest.raises(RunInterrupted, match=r"one group of 2 rank.*2 group\(s\) of 1"):
        dyke.run(dyke.model(), ranks=2, mpi=copies)
    with pytest.raises(RunInterrupted, match="started none"):
        dyke.run(dyke.model(), ranks=2, mpi="no-such-mpirun -n {ranks}")


def test_how_ranks_start_in_a_job():
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "1"}
    for ranks, words in ((1, []), (4, ["mpirun", "-np", "4"])):
        command, environment = mpi.launch(ranks, None, job)
        assert (command, "SLURM_JOB_ID" in environment) == (words, False)
    job["SLURM_JOB_NUM_NODES"] = "2"
    assert mpi.launch(4, None, job) == (["srun", "--mpi=pmix", "--ntasks=4"], job)


def test_a_sites_build_gives_the_same_numbers_through_its_launcher(dyke):
    site, pinned = dyke.model(setup=site_build()), dyke.model()
    run = dyke.run(site)
    with run.open("run.log") as log:
        assert b"My work is done" in log.read()
    assert site.extract(run) == dyke.outputs(pinned)
    assert site.fingerprint() == pinned.fingerprint()


def test_a_site_without_its_launcher_is_refused(dyke):
    setup = [line for line in site_build() if not line.startswith("export PATH=")]
    with pytest.raises(OverbankError, match=r"no telemac2d\.py on the PATH"):
        dyke.model(setup=setup).check([POINT])
    dyke.model(setup=setup, start="direct").check([POINT])


@pytest.mark.slow
def test_the_launcher_on_two_ranks(dyke):
    launched = dyke.outputs(dyke.model(start="launcher"), ranks=2)
    assert launched == dyke.outputs(dyke.model(), ranks=2)


def test_the_launcher_starts_ranks_with_the_given_command(dyke):
    said = dyke.root / "said"
    noting = f"""sh -c 'echo "$0" >"{said}"; exec mpirun --oversubscribe -np "$0" "$1"' {{ranks}}"""
    model = dyke.model(keywords={"DURATION": 100}, setup=site_build())
    assert dyke.outputs(model, ranks=2, mpi=noting) == {"P7": 0}
    assert said.read_text() == "2\n"


def test_other_nodes_can_follow_the_link_to_a_folder_with_a_space(tmp_path):
    (folder := tmp_path / "crue décennale" / "run").mkdir(parents=True)
    with launcher._plain_name(folder, for_other_nodes=True) as link:
        assert link.resolve() == folder
        assert link.parents[1] == tmp_path
    assert list(tmp_path.iterdir()) == [folder.parent]


def test_gaia_runs_once_its_open_boundaries_are_open_to_sediment(dyke):
    dyke.add_variable("steady.slf", "BOTTOM", dyke.model().mesh().bed)
    (dyke.case / "gaia.cas").write_text(GAIA)
    keywords = {"COUPLING WITH": "GAIA", "GAIA STEERING FILE": "gaia.cas", "DURATION": 300}
    rows = [line.split() for line in (dyke.case / "mesh.cli").read_text().splitlines()]

    def coupled(code):
        lines = (" ".join([*r[:7], r[7] if r[0] == "2" else code, *r[8:]]) for r in rows)
        (dyke.case / "gaia.cli").write_text("\n".join(lines))
        return dyke.model(
            {"bed": {"at": (2600, 13), "variable": "B", "statistic": "final"}}, keywords
        )

    with pytest.raises(OverbankError, match=r"gaia\.cli: line 1: GAIA.*column 8"):
        coupled("2").check([POINT])
    (model := coupled("4")).check([POINT])
    nodes, weights = model.mesh().locate(2600, 13)
    assert 0 < abs(dyke.outputs(model)["bed"] - model.mesh().bed[nodes] @ weights) < 0.1


def test_user_fortran_is_compiled_once(dyke):
    (dyke.case / "fortran").mkdir()
    (dyke.case / "fortran" / "strche.f").write_text(FRICTION.replace("VALUE", "2"))
    model = dyke.staged(dyke.model(keywords={"FORTRAN FILE": "fortran"}))
    model.prepare()
    assert dyke.outputs(model, ks=6.0) == dyke.outputs(dyke.model(), ks=12.0)
    (program,) = model.root.glob("prepared/*/solver")
    compiled = program.stat().st_mtime_ns
    dyke.run(model)
    assert [path.stat().st_mtime_ns for path in model.root.glob("prepared/*/solver")] == [compiled]


@pytest.mark.slow
def test_user_fortran_that_is_a_template_is_compiled_for_each_run(dyke):
    (dyke.case / "strche.f.j2").write_text(FRICTION.replace("VALUE", "{{ fortran(f) }}"))
    model = dyke.staged(dyke.model(keywords={"FORTRAN FILE": "strche.f"}))
    model.prepare()
    for factor in (2.0, 3.0):
        assert dyke.outputs(model, ks=6.0, f=factor) == dyke.outputs(dyke.model(), ks=6 * factor)
    (dyke.case / "wrong.f").write_text(FRICTION.replace("VALUE", ")"))
    with pytest.raises(RunFailed, match=r"does not compile.*Error"):
        dyke.run(dyke.model(keywords={"FORTRAN FILE": "wrong.f"}))


@pytest.mark.slow
def test_v8_is_another_solver_and_must_be_told_to_use_files(dyke):
    assert dyke.model(version="v8p5r0").fingerprint() != dyke.model().fingerprint()
    with pytest.raises(RunFailed, match="Add `BREACH = YES`"):
        dyke.run(dyke.model(keywords={"BREACH": None}, version="v8p5r0"))


def test_callers_at_once_end_with_one_install(tmp_path, monkeypatch):
    monkeypatch.setenv(install.HOME_VARIABLE, str(tmp_path))
    monkeypatch.setattr(install, "DISK_BYTES", 0)
    monkeypatch.setattr(install, "_fetch", lambda _, prefix: (prefix / "whole").touch())
    with ThreadPoolExecutor(8) as pool:
        (prefix,) = set(pool.map(install.pinned_prefix, ["v9.0.0"] * 8))
    assert (prefix / "whole").exists()
    assert len(list(tmp_path.iterdir())) == 2  # the environment and the link to it


def test_an_impossible_install_says_what_to_do_instead(tmp_path, monkeypatch):
    def offline(packages, prefix):
        raise ConnectionError("no route")

    monkeypatch.setenv(install.HOME_VARIABLE, str(tmp_path))
    monkeypatch.setattr(install, "DISK_BYTES", 0)
    monkeypatch.setattr(install, "_fetch", offline)
    with pytest.raises(OverbankError, match=r"(?s)no route.*login node.*module load"):
        install.pinned_prefix("v9.0.0")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(install.platform, "system", lambda: "Darwin")
    with pytest.raises(OverbankError, match=r"this is Darwin.*module load"):
        install.pinned_prefix("v9.0.0")
