"""`overbank fit`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from overbank.commands.terminal import check_out_folder

TimeUnit = StrEnum("TimeUnit", ["s", "min", "h", "d"])


def fit(
    file: Annotated[Path, typer.Argument(help="A gauge record, or a table with one event a row.")],
    out: Annotated[Path | None, Option(help="Folder to write to [default: FILE_fit].")] = None,
    bic: Annotated[bool, Option("--bic/--aic", help="BIC prefers simpler laws.")] = False,
    law: Annotated[
        list[str] | None, Option(help="Impose a law, as in qmax=gpd. May be repeated.")
    ] = None,
    flow: Annotated[str | None, Option(help="The column of flows.")] = None,
    site: Annotated[str | None, Option(help="The gauge or series, in a file of several.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet, in a workbook of several.")] = None,
    scale: Annotated[
        float, Option(min=1e-12, help="Multiplies the flows; 0.001 turns L/s into m3/s.")
    ] = 1.0,
    unit: Annotated[
        str | None, Option(help="The flows' unit; with no --scale, that of the file is converted.")
    ] = None,
    time_unit: Annotated[TimeUnit, Option(help="Record: the unit of tm and d.")] = TimeUnit("s"),  # noqa: B008
    threshold: Annotated[
        float | None,
        Option(help="A flood's peak passes this [a record's default: up to 5 floods a year]."),
    ] = None,
    base: Annotated[
        float | None, Option(help="Record: a flood lasts while above this [default: the 90% flow].")
    ] = None,
    separation: Annotated[
        float | None,
        Option(min=0, help="Record: hours between independent peaks [default: 3 times to peak]."),
    ] = None,
    column: Annotated[
        list[str] | None, Option(help="Events: a column to fit [default: all]. May be repeated.")
    ] = None,
    per_year: Annotated[
        float | None,
        Option(min=1e-6, help="Events a year, unless the file tells; 1 for annual maxima."),
    ] = None,
    peak_only: Annotated[
        bool, Option("--peak-only", help="Fit the peak flow alone, for a steady study.")
    ] = False,
    history: Annotated[
        Path | None, Option(help="Historical floods: year and flow, or year, low and high.")
    ] = None,
    history_years: Annotated[
        str | None, Option(help="The years in which every large flood is known, as in 1600-1950.")
    ] = None,
    history_threshold: Annotated[
        float | None, Option(help="Every flood over this is known [default: the smallest listed].")
    ] = None,
    shape_prior: Annotated[
        str | None,
        Option(
            help="Of a gev or gpd peak: flat, flat:LOW,HIGH, martins-stedinger or normal:MEAN,SD "
            "[default: normal:0.1,0.15]."
        ),
    ] = None,
    skew_prior: Annotated[
        str | None, Option(help="Of a logpearson3 peak: a regional skew, as normal:MEAN,SD.")
    ] = None,
    censor_below: Annotated[
        float | None,
        Option(min=0, help="logpearson3: smaller peaks count only as low [default: by a test]."),
    ] = None,
) -> None:
    """Fit input laws and their dependence to a gauge record or a table of events.

    Prints the blocks for a config, and writes them with the draws that carry their error into
    a study, and a page of diagnostics.
    """
    from overbank.config.load import validated
    from overbank.laws.fitting.folder import DRAWS_FILE, LAWS_FILE, write_laws
    from overbank.laws.fitting.procedure import FitOptions, fit_file
    from overbank.report.records.page import write_fit_page
    from overbank.tables import write_table

    out = out or Path(f"{file.stem}_fit")
    typer.echo(f"Reading {file}", err=True)
    options = validated(
        FitOptions,
        {"criterion": "bic" if bic else "aic", "columns": column or [], "per_year": per_year}
        | {"laws": dict(text.rpartition("=")[::2] for text in law or ())}
        | {"flow": flow, "site": site, "sheet": sheet, "scale": scale, "unit": unit}
        | {"threshold": threshold, "base": base, "separation": separation}
        | {"time_unit": str(time_unit), "peak_only": peak_only, "censor_below": censor_below}
        | {"history": history, "history_years": history_years}
        | {"history_threshold": history_threshold}
        | {"shape_prior": shape_prior, "skew_prior": skew_prior},
    )

    def check_out(is_record: bool) -> None:
        of_record = ["floods.csv"] if is_record else []
        for table in filter(None, (file, history)):
            check_out_folder(out, [LAWS_FILE, DRAWS_FILE, "report.html", *of_record], table)

    found = fit_file(file, options, check_out)
    source, floods, fitted = found.source, found.floods, found.fitted

    blocks = write_laws(fitted, out)
    if floods:
        write_table(found.events, out / "floods.csv")
    typer.echo("Drawing the diagnostics", err=True)
    for remark in write_fit_page(out / "report.html", source, fitted, floods, blocks):
        typer.echo(remark, err=True)
    typer.echo(f"Look at {out / 'report.html'}, then paste these into the config:\n", err=True)
    typer.echo(blocks, nl=False)
