"""What a study's runs are aimed at, as far as a record in the store depends on it."""

from pathlib import Path
from typing import Any

from overbank.config.dependence import Dependence
from overbank.config.laws import Input
from overbank.config.study import Study
from overbank.files import digest, file_digest

_PRESENTATION = {"unit", "label"}


def law_files(study: Study) -> list[str]:
    blocks: list[Input | Dependence] = [*study.inputs.values(), *study.dependence]
    return sorted({str(file) for block in blocks for file in block.files})


def describe_laws(study: Study) -> dict[str, Any]:
    """A posterior that another study is to give counts by its name alone."""
    to_come = {file for spec in study.inputs.values() if spec.study for file in spec.files}
    files = [Path(file) for file in law_files(study) if file not in to_come]
    laws = study.model_dump(mode="json", include={"dependence", "constraints", "fixed"})
    ignored = {"range", *_PRESENTATION}
    return laws | {
        "inputs": {
            name: spec.model_dump(mode="json", exclude=ignored, exclude_defaults=True)
            for name, spec in study.inputs.items()
        },
        "files": [file_digest(file) for file in files if file.exists()],
    }


def aim_of(study: Study) -> str:
    """Names the laws, and the levels and events that are asked for under them."""
    asked = [
        {
            name: block.model_dump(mode="json", exclude=_PRESENTATION, exclude_defaults=True)
            for name, block in blocks.items()
        }
        for blocks in (study.outputs, study.events)
    ]
    analysis = study.analysis.model_dump(
        mode="json", exclude={"min_q2", "parts"}, exclude_defaults=True
    )
    return digest([describe_laws(study), asked, analysis])
