"""The workflow started in each of the ways that Snakemake offers."""

import os
import subprocess
import sys

import pytest
from support import ROOT, call, command
from toy import Toy

from overbank.workflow.controller import take_control

MODULE = """\
from overbank.bundle import BUNDLE

module floods:
    snakefile: str(BUNDLE / "workflow" / "Snakefile")
    config: {config}

use rule * from floods as floods_*
"""
API = """\
from pathlib import Path
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ConfigSettings, DAGSettings, ResourceSettings

for runs in 3, 4:
    with SnakemakeApi() as api:
        config = ConfigSettings(config={"studies": {"main": {"runs": runs}}})
        workflow = api.workflow(ResourceSettings(cores=1), config)
        workflow.dag(DAGSettings(targets={"runs"})).execute_workflow()
"""


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path, runs=3)


def test_a_module_takes_the_config_that_it_is_given(toy):
    given = toy.config | {"studies": {"other": {"runs": 4}}}
    (toy.folder / "Snakefile").write_text(MODULE.format(config=given))
    call(toy.folder, "snakemake", "floods_runs", "--cores", 1)
    assert len(toy.runs("other")) == len(toy.starts()) == 4


def test_two_modules_with_different_configs_are_refused(toy):
    second = MODULE.format(config=toy.config | {"seed": 1}).replace("floods", "surges")
    (toy.folder / "Snakefile").write_text(MODULE.format(config=toy.config) + second)
    assert "two modules" in call(toy.folder, "snakemake", "-n", fails=True).stderr


def test_from_elsewhere_with_the_workflow_s_own_snakefile(toy, tmp_path):
    (tmp_path / "profile").mkdir()
    (tmp_path / "profile/config.yaml").write_text("cores: 1\noverbank-batch-size: 1\n")
    where = "-s", ROOT / "workflow/Snakefile", "--directory", toy.folder, "--profile", "profile"
    assert "report.html" in call(tmp_path, "snakemake", "-n", *where).stdout
    said = call(tmp_path, "snakemake", "runs", *where).stderr
    assert len(toy.runs()) == 3
    assert said.count("(Rule: simulate)") == 2  # after the pilot, a job for each run


@pytest.mark.slow
def test_a_rule_of_the_users_finds_our_results_up_to_date(toy):
    own = '\n\nrule mine:\n    input: "results/provenance.json"\n'
    (toy.folder / "own.smk").write_text((ROOT / "Snakefile").read_text() + own)
    assert "provenance" in toy.snakemake("mine", "-s", "own.smk").rules
    assert not toy.snakemake("mine", "-s", "own.smk").rules
    toy.config["model"]["constants"]["sleep"] = 0
    assert "provenance" in toy.snakemake("mine", "-s", "own.smk").rules


def test_an_environment_whose_path_has_a_space(toy, tmp_path):
    (environment := tmp_path / "my environment").symlink_to(sys.prefix)
    snakemake = environment / "bin/python", "-m", "snakemake"
    subprocess.run([*snakemake, "runs", "--cores", "1"], cwd=toy.folder, check=True)
    assert len(toy.runs()) == 3


def test_snakemake_s_python_api(toy):
    subprocess.run([sys.executable, "-c", API, "--no-such-option"], cwd=toy.folder, check=True)
    assert len(toy.runs()) == len(toy.starts()) == 4


@pytest.mark.parametrize("option", ["--list-untracked", "--summary"])
def test_looking_needs_no_claim_and_writes_no_store(toy, option, monkeypatch):
    monkeypatch.chdir(toy.folder)
    take_control(toy.folder)
    call(toy.folder, "snakemake", option)
    assert not (toy.folder / "store").exists()


def test_a_bare_snakemake_spares_a_login_node(toy, tmp_path):
    (tmp_path / "sbatch").touch(0o755)
    path = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(command("snakemake"), cwd=toy.folder, env=path, capture_output=True)
    assert b"--profile slurm_profile" in done.stderr
    assert not toy.starts()
