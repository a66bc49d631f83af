"""What it would take to get these numbers again."""

import io
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from overbank.files import digest
from overbank.report.section import Section

MOST_CHARACTERS = 100_000


def describe(provenance: dict[str, Any], section: Section) -> None:
    versions = ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())
    section.text(f"Made with {versions}. The seed is {provenance['config'].get('seed', 0)}.")
    studies = provenance["studies"]
    rows = [
        (
            name,
            len(study["runs"]),
            digest(study["case"]) if study["case"] else "",
            digest(study["runs"]),
        )
        for name, study in studies.items()
    ]
    section.table(
        pd.DataFrame(rows, columns=["Study", "Runs", "Digest of the case", "Digest of the runs"]),
        "Two reports with the same digests rest on the same model and runs. provenance.json, "
        "beside this page, names every run.",
    )
    parts = dict.fromkeys(part for study in studies.values() for part in study["case"].items())
    if parts:
        table = pd.DataFrame(list(parts), columns=["Part", "Digest"])
        section.table(table, "What the cases are made of.", folded=True)
    writer, config = YAML(), io.StringIO()
    writer.default_flow_style, writer.width = None, 110
    writer.dump(provenance["config"], config)
    section.code(config.getvalue()[:MOST_CHARACTERS], "The config.", folded=True)
