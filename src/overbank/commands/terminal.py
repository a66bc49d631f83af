"""What the commands share: their options, and tables for the terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from overbank.errors import OverbankError

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
ConfigFile = Annotated[
    Path, typer.Option("--configfile", help="The config, if Snakemake is given another.")
]
DEFAULT_CONFIG = Path("config/config.yaml")  # not from config.load, whose imports slow --help


def check_out_folder(out: Path, written: Sequence[str], table: Path) -> None:
    """A command replaces only its own earlier results, which it knows by the first of `written`."""
    if out.exists() and not out.is_dir():
        raise OverbankError(f"--out: {out} is a file. Name a folder.")
    is_own = (out / written[0]).exists()
    for path in (out / name for name in written):
        if path.exists() and (not is_own or path.resolve() == table.resolve()):
            raise OverbankError(f"{path} would be overwritten. Choose another folder with --out.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(name, justify="right", overflow="fold") for name in header[1:]]
    table = Table(Column(header[0], overflow="fold"), *columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(markup=False, highlight=False, emoji=False).print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3f}" if value < 1 else f"{value:.1f}"
    return "unknown" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
