"""The package away from the checkout: it must carry its workflow and its case."""

import os
import shutil
import site
import subprocess
import sys
import venv

import pytest
from support import ROOT, command

SHIPPED = ("src", "workflow", "config", "resources", "envs", "examples", "slurm_profile")


def run(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout + done.stderr


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_then_snakemake_plans_the_dyke_study(tmp_path, origin):
    source = tmp_path / "source"
    for name in SHIPPED:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "Snakefile"):
        shutil.copy(ROOT / name, source)
    offline = ("--offline", "--no-build-isolation", "--no-cache")
    if origin == "wheel":
        run(*command("uv", "build", "--wheel", "--python", sys.executable, *offline), cwd=source)
        (package,) = source.glob("dist/*.whl")
    else:
        git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
        for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            run(*git, *step)
        package = f"git+{source.as_uri()}"
    # Only Overbank is installed anew; its dependencies are lent from this environment.
    target = tmp_path / "site packages"
    install = ("pip", "install", "--python", sys.executable, "--no-deps", "--target", target)
    run(*command("uv", *install, *offline[1:], package))
    shutil.rmtree(source)
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    lent = os.pathsep.join([str(target), *site.getsitepackages()])
    options = {"env": os.environ | {"PYTHONPATH": lent}}

    study = tmp_path / "étude 1"
    run(python, target / "bin/overbank", "init", study, **options)
    pins = (study / "requirements.txt").read_text()
    assert ("overbank @ git+file://" if origin == "git" else ".whl") in pins
    assert "\nsnakemake==" in pins
    said = run(python, "-m", "snakemake", "--dry-run", cwd=study, **options)
    assert "results/report.html" in said
    assert "runs: one_at_a_time" in said
