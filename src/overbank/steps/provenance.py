"""`python -m overbank.steps.provenance KNOWN TARGET`: adds each study's runs to what is known."""

import csv
import sys
from pathlib import Path

from overbank.files import read_json, write_json


def main(known: Path, target: Path, *tables: Path) -> None:
    provenance = read_json(known)
    for study in provenance["studies"].values():
        study["runs"] = []
    for table in tables:
        with table.open(encoding="utf-8-sig", newline="") as file:
            provenance["studies"][table.parent.name]["runs"] = [
                r["run"] for r in csv.DictReader(file)
            ]
    write_json(target, provenance, indent=1)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
