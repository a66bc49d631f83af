"""A model that is any program: it runs in a copy of its case folder, and writes its outputs."""

import json
import os
import shutil
import signal
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from overbank.config.models import CommandSpec, ResultsSpec
from overbank.config.study import Point
from overbank.errors import OverbankError
from overbank.files import digest, file_digest, read_json
from overbank.models.base import Model, Result, RunFailed, RunPlace
from overbank.models.process import environment_after, raise_if_stopped_from_outside
from overbank.models.templates import SUFFIX, Template, check_names
from overbank.models.usage.call import run_traced
from overbank.models.usage.facts import may_name_variables
from overbank.models.usage.mirror import Mirror
from overbank.models.usage.record import Recorder

NOT_EXECUTABLE = 126  # a shell's status for a program without the right to run
INPUTS, OUTPUTS = "inputs.json", "outputs.json"
_LITTER = (".*", "*~", "__pycache__", INPUTS, OUTPUTS)
_MAX_OUTPUT_BYTES = 100_000_000


class CommandModel(Model[CommandSpec]):
    @cached_property
    def _files(self) -> dict[Path, Path]:
        """Each file's place in the case, and its path. Any of them may decide the result."""
        case = self.root / self.spec.case
        if not case.is_dir():
            raise OverbankError(f"model.case: {case} is not a folder. Name the model's folder.")
        if self.root.resolve().is_relative_to(case.resolve()):
            raise OverbankError(
                "model.case: it holds the study folder, so every result would change the case. "
                "Move the model's files to a folder of their own."
            )
        files = {path.relative_to(case): path for path in _files_under(case)}
        return {place: path for place, path in files.items() if str(place) != self._results}

    @property
    def _results(self) -> str | None:
        """The file of fields. One that a call by hand has left is no part of the case."""
        return self.spec.results if isinstance(self.spec, ResultsSpec) else None

    @cached_property
    def _templates(self) -> dict[Path, Template]:
        return {
            place.with_suffix(""): Template(path)
            for place, path in self._files.items()
            if place.suffix == SUFFIX
        }

    def check(self, points: Sequence[Point]) -> None:
        reads_inputs_file = not self._templates or INPUTS in self.spec.run or self._names_inputs()
        inputs = list(points[0])
        elsewhere = inputs if reads_inputs_file else ()
        check_names(self._templates.values(), inputs, self.spec.constants, elsewhere)
        for point in points:
            for template in self._templates.values():
                template.render(self.spec.constants | point)

    def _names_inputs(self) -> bool:
        return any(
            path.stat().st_size < 10_000_000 and INPUTS.encode() in path.read_bytes()
            for path in self._files.values()
        )

    def fingerprint(self) -> dict[str, str]:
        return {
            "model.run": digest(self.spec.run),
            "model.constants": digest(self.spec.constants),
        } | {str(place): file_digest(path) for place, path in self._files.items()}

    def code(self) -> list[Path | str]:
        def is_code(path: Path) -> bool:
            named = path.name in self.spec.run
            return named or os.access(path, os.X_OK) or may_name_variables(path)

        return [self.spec.run, *filter(is_code, self._files.values())]

    def home(self) -> Path:
        return Path(self.as_configured.case)

    def stage(self, folder: Path) -> CommandSpec:
        case, litter = self.root / self.spec.case, shutil.ignore_patterns(*_LITTER)

        def ignored(within: str, names: list[str]) -> set[str]:
            place = Path(within).relative_to(case)
            return litter(within, names) | {n for n in names if str(place / n) == self._results}

        shutil.copytree(case, folder / "case", ignore=ignored)
        return self.spec.model_copy(update={"case": "case"})

    def run(self, point: Point, place: RunPlace) -> Result:
        names, staged = self.spec.constants | point, self.root / self.spec.case
        made = [INPUTS, OUTPUTS, *map(str, self._templates), *filter(None, [self._results])]
        files = {str(name): path for name, path in self._files.items() if str(name) not in made}
        # Whole copies: a command may hand its files to processes that no tracer follows.
        mirror = Mirror(place.folder, self.home(), files, False, made)
        for folder in filter(Path.is_dir, staged.rglob("*")):
            (mirror.home / folder.relative_to(staged)).mkdir(parents=True, exist_ok=True)
        for name, template in self._templates.items():
            (mirror.home / name).write_bytes(template.render(names))
            shutil.copymode(template.path, mirror.home / name)
        (mirror.home / INPUTS).write_text(json.dumps(names))
        environment = environment_after(tuple(self.spec.setup)) | {
            "OVERBANK_RANKS": str(place.ranks),
            # The stamp of bytecode would miss an edit within the second of the last one.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        with place.log.open("ab") as log, Path(os.devnull).open("rb") as nothing:

            def start() -> None:
                for file, number in (nothing, 0), (log, 1), (log, 2):
                    os.dup2(file.fileno(), number)
                os.chdir(mirror.home)
                for number in signal.SIGPIPE, signal.SIGXFSZ:  # which Python ignores
                    signal.signal(number, signal.SIG_DFL)
                os.execve("/bin/sh", ["sh", "-c", self.spec.run], environment)

            recorder = Recorder(place.usage, place.folder, mirror) if self.spec.trace else None
            status = run_traced(start, recorder)
        if status == NOT_EXECUTABLE:  # the file may be a template, whose mode its copy takes
            place.usage.executed |= {f"{self.home() / name}{SUFFIX}" for name in self._templates}
        raise_if_stopped_from_outside(status)
        if status:
            hint = "; `chmod +x` the program that it starts" if status == NOT_EXECUTABLE else ""
            raise RunFailed(f"`{self.spec.run}` ended with status {status}{hint}")
        if not self._results:
            return Result(_read_outputs(mirror.home / OUTPUTS))
        values = _read_outputs(mirror.home / OUTPUTS) if (mirror.home / OUTPUTS).exists() else {}
        return Result(values, files={"folder": mirror.home})


def _files_under(folder: Path) -> list[Path]:
    kept = [path for path in sorted(folder.iterdir()) if not any(map(path.match, _LITTER))]
    return [file for path in kept for file in (_files_under(path) if path.is_dir() else [path])]


def _read_outputs(path: Path) -> dict[str, object]:
    if not path.exists():
        raise RunFailed(f"the command wrote no {OUTPUTS}")
    if path.stat().st_size > _MAX_OUTPUT_BYTES:
        raise RunFailed(f"{OUTPUTS} is over {_MAX_OUTPUT_BYTES // 10**6} MB")
    try:
        values = read_json(path)
    except (ValueError, RecursionError) as error:
        raise RunFailed(f"{OUTPUTS} is not JSON: {error}") from None
    if not isinstance(values, dict):
        raise RunFailed(f'{OUTPUTS} must look like {{"NAME": value}}')
    return values
