"""`python -m overbank.steps STEP SETTINGS [ARGUMENT...]`, as the rules call it."""

import importlib
import sys
from pathlib import Path

from overbank.config.study import Study
from overbank.errors import exit_on_error
from overbank.files import read_json
from overbank.steps.progress import never_silent


def main(step: str, settings: str, *arguments: str) -> None:
    given = read_json(Path(settings))
    study = Study.model_validate(given)
    # A step that reads a setting which its rule did not declare would miss reruns: make it fail.
    for undeclared in Study.model_fields.keys() - given.keys():
        del study.__dict__[undeclared]
    module = importlib.import_module(f"overbank.steps.{step}")
    with exit_on_error(), never_silent(study, step.replace("_", " ")):
        module.run(study, Path("results") / study.name, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
