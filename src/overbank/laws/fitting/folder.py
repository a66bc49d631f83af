"""The two files that carry a fit into a study: the blocks to paste, and the draws they name."""

from pathlib import Path

from overbank.config.load import CONFIG_FILE
from overbank.files import atomic
from overbank.laws.fitting.fit import FittedLaw
from overbank.tables import write_table

LAWS_FILE, DRAWS_FILE = "laws.yaml", "draws.csv"


def write_laws(fitted: FittedLaw, folder: Path) -> str:
    """Write both files, and give the blocks."""
    draws, blocks = fitted.draws(), fitted.yaml(_as_a_study_finds(folder / DRAWS_FILE))
    with atomic(folder / LAWS_FILE) as draft:
        draft.write_text(blocks, encoding="utf-8")
    if not draws.empty:
        write_table(draws, folder / DRAWS_FILE)
    return blocks


def _as_a_study_finds(file: Path) -> str:
    """The path from the study folder that holds the file. Outside any, the whole path."""
    file = file.resolve()
    studies = [
        folder
        for folder in file.parents
        if (folder / CONFIG_FILE).is_file() or (folder / "Snakefile").is_file()
    ]
    here = Path.cwd().resolve()
    # Run from one study and written into another, the blocks could be meant for either.
    if not studies or ((here / CONFIG_FILE).is_file() and here != studies[0]):
        return file.as_posix()
    return file.relative_to(studies[0]).as_posix()
