"""From a config file to its studies, with one clear error for what is wrong."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from overbank.config.base import Block
from overbank.config.coarse import Coarse, CoarseEntry
from overbank.config.designs import Tail
from overbank.config.document import read_document
from overbank.config.labels import label
from overbank.config.models import TableSpec
from overbank.config.overrides import overridden_model, without_keywords
from overbank.config.schema import Config, StudyEntry
from overbank.config.study import Study
from overbank.errors import OverbankError, located, nearest

CONFIG_FILE = Path("config/config.yaml")
_TIMES = ("run_seconds", "max_seconds")  # of the fine model, which say nothing of the coarse one

AnyBlock = TypeVar("AnyBlock", bound=Block)


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    if not path.exists():
        raise OverbankError(
            f"{path} does not exist. Go to a study folder, or make one with `overbank init DIR`."
        )
    document = _merged(read_document(path), overrides or {})
    for entry in _mappings(document.get("studies")):
        if isinstance(entry.get("design"), dict):
            entry["design"].setdefault("kind", "space_filling")
    with located(path):
        return validated(Config, document)


def resolve_study(config: Config, name: str) -> Study:
    """The study with its overrides applied. Its ranges are left for the design to work out."""
    entry = config.studies[name]
    shared = {key: getattr(config, key) for key in Config.model_fields.keys() & Study.model_fields}
    own = {key: getattr(entry, key) for key in StudyEntry.model_fields}
    settings = shared | {key: value for key, value in own.items() if value is not None}
    same_kind = entry.model.get("kind", config.model.kind) == config.model.kind
    with located(f"studies.{name}.without_keywords"):
        model = without_keywords(
            _written(config.model if same_kind else None), own["without_keywords"]
        )
    with located(f"studies.{name}.model"):
        settings["model"] = overridden_model(model, entry.model)
    del settings["without_keywords"], settings["label"]
    settings.pop("coarse", None)
    settings["inputs"] = dict(config.inputs)
    for key, change in entry.inputs.items():
        partial = isinstance(change, dict) and "law" not in change
        settings["inputs"][key] = _written(config.inputs.get(key)) | change if partial else change
    if entry.outputs is not None:
        settings["events"] = {
            key: event for key, event in config.events.items() if event.output in entry.outputs
        }
    study = validated(Study, settings | {"name": name}, ("studies", name))
    numbered = {
        key: {label(choice): choice for choice in choices}.get(label(value), label(value))
        for key, spec in study.inputs.items()
        if (choices := spec.values) and isinstance(value := study.fixed.get(key), float)
    }
    resolved: dict[str, Any] = {"fixed": study.fixed | numbered}
    if entry.coarse:
        resolved["coarse"] = _resolve_coarse(study, entry.coarse)
    if "design" not in entry.model_fields_set and _aims_at_the_tail(study):
        resolved["design"] = Tail(kind="tail")
    return study.model_copy(update=resolved)


def _aims_at_the_tail(study: Study) -> bool:
    """Whether the default design is `tail`. A calibration needs its runs near the observations."""
    can_run = not isinstance(study.model, TableSpec)
    return bool(study.analysis.return_periods) and can_run and not study.observed


def _resolve_coarse(study: Study, entry: CoarseEntry) -> Coarse:
    assert study.model
    key, fine, changes = f"studies.{study.name}.coarse", study.model, entry.model
    dropped: tuple[str, ...] = _TIMES
    if changes.keys() <= set(_TIMES):
        if not hasattr(fine, "coarsened"):
            raise OverbankError(
                f"{key}: Overbank cannot make a coarser version of a {fine.kind} model. Give "
                "`coarse.model`: the keys that make the model cheaper, or a whole model or table."
            )
        with located(key):
            fine, dropped = fine.coarsened(), ("max_seconds",)  # it estimates its own run_seconds
    required = {name for name, field in type(fine).model_fields.items() if field.is_required()}
    is_whole = changes.get("kind", fine.kind) != fine.kind or required <= changes.keys()
    inherited = {} if is_whole else {k: v for k, v in _written(fine).items() if k not in dropped}
    with located(f"{key}.model"):
        model = overridden_model(inherited, changes)
    block = {"model": model, "runs": entry.runs, "ranks": entry.ranks}
    return validated(Coarse, block, ("studies", study.name, "coarse"))


def _written(block: Block | None) -> dict[str, Any]:
    return block.model_dump(exclude_unset=True) if block else {}


def _mappings(block: Any) -> list[dict[str, Any]]:
    values = block.values() if isinstance(block, dict) else ()
    return [value for value in values if isinstance(value, dict)]


def _merged(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value)
        if isinstance(value, Mapping) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }


def validated(block: type[AnyBlock], data: Any, within: tuple[str, ...] = ()) -> AnyBlock:
    """The block that `data` describes, or an error that names the first key at fault."""
    try:
        return block.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = _key_path(data, first, ".".join(within))
        raise OverbankError(f"{key}: {_problem(first)}" if key else _problem(first)) from None


def _key_path(data: Any, error: ErrorDetails, path: str) -> str:
    """The error's place in the user's own keys, without the tags that pydantic adds for unions."""
    for position, part in enumerate(error["loc"], 1):
        if isinstance(data, list) and isinstance(part, int):
            path, data = f"{path}[{part}]", data[part] if part < len(data) else None
        elif isinstance(data, dict) and part in data:
            path, data = f"{path}.{part}", data[part]
        elif error["type"] == "missing" and position == len(error["loc"]):
            path = f"{path}.{part}"
    return path.lstrip(".")


def _problem(error: ErrorDetails) -> str:
    context, given = error.get("ctx", {}), error["input"]
    match error["type"]:
        case "value_error":
            return str(context["error"])
        case "missing":
            return "is missing. Add it; config/README.md describes each key."
        case "union_tag_not_found":
            return f"needs the key {context['discriminator']}; config/README.md lists its values."
        case "union_tag_invalid" | "literal_error":
            valid = re.findall(r"'(.*?)'", context.get("expected_tags") or context["expected"])
            word = str(context.get("tag", given))
            if valid:
                return f"'{word}' is not known. {nearest(word, valid)}"
        case "model_type" | "dict_type" | "model_attributes_type":
            return f"expected keys and values, as in {{key: value}}, not {given!r:.60}."
        case "string_type" if isinstance(given, bool | int | float):
            return f"should be text. Put {str(given).lower():.60} in quotes."
        case "float_parsing" if re.fullmatch(r"[-+\d ]+,\d+", str(given)):
            return f"'{given}' is not a number here. Write decimals with a point."
    return f"{error['msg'].replace('Input should', 'should')}, not {given!r:.60}."
