"""Outputs as the config gives them, made whole: no file is needed to read them afterwards."""

from collections.abc import Mapping
from pathlib import Path

from overbank.config.outputs import Output
from overbank.errors import OverbankError, located
from overbank.models.scripts import Script
from overbank.text import decode

WHOLE_MESH = "all"
MAX_POINTS = 5000


def expand_outputs(outputs: Mapping[str, Output], root: Path) -> dict[str, Output]:
    """One output NAME_row for each row of a `points` table; polygons and functions read in."""
    expanded: dict[str, Output] = {}
    for name, output in outputs.items():
        for full_name, full in _expanded(name, output, root).items():
            if full_name in expanded:
                raise OverbankError(f"outputs.{name}: '{full_name}' is given twice. Rename one.")
            expanded[full_name] = full
    return expanded


def _expanded(name: str, output: Output, root: Path) -> dict[str, Output]:
    if output.function and not output.code:
        script = Script(root, output.function, f"outputs.{name}.function")
        script.check()
        return {name: output.model_copy(update={"code": decode(script.path.read_bytes())})}
    if isinstance(output.polygon, str) and output.polygon != WHOLE_MESH:
        with located(f"outputs.{name}.polygon"):
            corners = [at for _, at in _rows(root / output.polygon)]
            if len(corners) < 3:
                raise OverbankError(f"{output.polygon} has fewer than three corners. Add some.")
        return {name: output.model_copy(update={"polygon": corners})}
    if not output.points:
        return {name: output}
    with located(f"outputs.{name}.points"):
        rows = _rows(root / output.points)
        if len(dict(rows)) < len(rows):
            raise OverbankError(f"{output.points} gives a name twice. Rename or remove a row.")
    return {
        f"{name}_{row}": output.model_copy(update={"points": None, "at": at}) for row, at in rows
    }


def _rows(path: Path) -> list[tuple[str, tuple[float, float]]]:
    """Rows are named by the column `name`, else by the first text column, else by number."""
    from overbank.tables import column_kinds, read_table

    kinds = column_kinds(path)
    named = [column for column in kinds if column.casefold() in ("name", "nom", "id")]
    texts = [c for c, kind in kinds.items() if kind == "text" and c.casefold() not in ("x", "y")]
    label = (named or texts)[:1]
    table = read_table(path, numbers=["x", "y"], text=label, max_rows=MAX_POINTS)
    names = table[label[0]] if label else range(1, len(table) + 1)
    return [(str(n), (x, y)) for n, x, y in zip(names, table["x"], table["y"], strict=True)]
