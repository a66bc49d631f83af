"""The two files that carry a fit into a study: the blocks to paste, and the draws they name."""

import os
from pathlib import Path

from overbank.config.load import CONFIG_FILE
from overbank.files import atomic
from overbank.laws.fitting.fit import FittedLaw
from overbank.tables import write_table

LAWS_FILE, DRAWS_FILE = "laws.yaml", "draws.csv"
ELSEWHERE = "# Copy draws.csv into the study folder, and see that `draws` is its path from there.\n"


def write_laws(fitted: FittedLaw, folder: Path) -> str:
    """Write both files, and give the blocks."""
    draws, file = fitted.draws(), folder / DRAWS_FILE
    named = _as_a_study_finds(file)
    blocks = fitted.yaml(named or file.as_posix())
    if not (named or draws.empty):
        blocks = ELSEWHERE + blocks
    with atomic(folder / LAWS_FILE) as draft:
        draft.write_text(blocks, encoding="utf-8")
    if not draws.empty:
        write_table(draws, folder / DRAWS_FILE)
    return blocks


def _as_a_study_finds(file: Path) -> str | None:
    """The path from the study that we are in, or else from the one that holds the file."""
    is_whole, file = file.is_absolute(), file.resolve()
    studies = [
        folder
        for folder in file.parents
        if (folder / CONFIG_FILE).is_file() or (folder / "Snakefile").is_file()
    ]
    here = Path.cwd().resolve()
    if (here / CONFIG_FILE).is_file():
        studies = [] if is_whole and not file.is_relative_to(here) else [here]
    return Path(os.path.relpath(file, studies[0])).as_posix() if studies else None
