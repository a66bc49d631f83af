import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from overbank.bundle import BUNDLE
from overbank.errors import OverbankError, nearest

DEFAULT_EXAMPLE = "dyke-breach"
_IGNORED = ("/results/", "/store/", "/logs/", "/.overbank/", "/.snakemake/", "/.venv/")


def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    example: Annotated[
        str | None,
        typer.Option(
            help="dyke-breach (the default), hazard, anuga, hindcast, spill or rainfall-runoff."
        ),
    ] = None,
    steering: Annotated[
        Path | None, typer.Option("--from", help="The steering file of your own TELEMAC-2D case.")
    ] = None,
    telemac: Annotated[
        Literal["v9.0.0", "v8p5r0"] | None,
        typer.Option(help="With --from: the TELEMAC to run it on; v9.0.0 by default."),
    ] = None,
) -> None:
    """Make a study folder, from an example or from your own case."""
    from overbank.requirements import pinned_requirements

    if example and steering:
        raise OverbankError("give either --example or --from, not both.")
    if telemac and not steering:
        raise OverbankError("--telemac goes with --from. For an example, set `model.version`.")
    if folder.exists() and not (folder.is_dir() and _is_bare(folder)):
        raise OverbankError(f"{folder} exists and is not empty. Name a new folder.")
    if steering:
        from overbank.commands.from_case import DEFAULT_VERSION, study_from_case

        study_from_case(steering, folder, telemac or DEFAULT_VERSION)
    else:
        _copy_example(example or DEFAULT_EXAMPLE, folder)
    _copy(BUNDLE / "slurm_profile", folder / "slurm_profile")
    shutil.copyfile(BUNDLE / "config" / "README.md", folder / "config" / "README.md")
    shutil.copyfile(BUNDLE / "Snakefile", folder / "Snakefile")
    (folder / "requirements.txt").write_text(pinned_requirements())
    with (folder / ".gitignore").open("a") as ignore:
        print(*_IGNORED, sep="\n", file=ignore)
    print(f"Made {folder}. In it, `overbank plan` shows the cost and `snakemake --cores all` runs.")


def _is_bare(folder: Path) -> bool:
    """Empty, but for such things as .git and .venv."""
    return all(path.name.startswith(".") for path in folder.iterdir())


def _copy_example(name: str, folder: Path) -> None:
    examples = {path.name: path for path in (BUNDLE / "examples").glob("*/")}
    if name == DEFAULT_EXAMPLE:
        _copy(BUNDLE / "config", folder / "config")
    elif name in examples:
        _copy(examples[name], folder)
    else:
        raise OverbankError(
            f"--example: no '{name}'. {nearest(name, [DEFAULT_EXAMPLE, *examples])}"
        )
    config = (folder / "config" / "config.yaml").read_text(encoding="utf-8")
    for case in (BUNDLE / "resources").iterdir():
        if f"resources/{case.name}" in config:
            _copy(case, folder / "resources" / case.name)


def _copy(source: Path, target: Path) -> None:
    """Contents only: the installed files may be read-only, and the copies are there to edit."""
    for path in source.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
