"""The YAML of a config file, read within limits."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from overbank.errors import OverbankError
from overbank.text import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000  # counted with aliases expanded


class _DatesAsText(SafeConstructor):
    """Settings travel as JSON, which has no dates."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_document(path: Path) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)  # YAML 1.2: 1e-4 is a number, and `no` is a word
    yaml.Constructor = _DatesAsText
    yaml.max_depth = MAX_DEPTH
    try:
        document = yaml.load(read_text(path, MAX_BYTES))
    except DuplicateKeyError as error:
        problem = str(error.problem).split(" with value")[0]
        raise OverbankError(
            f"{path}, line {error.problem_mark.line + 1}: {problem}. Keep one of the two."
        ) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise OverbankError(
            f"{path}, line {mark.line + 1}: not valid YAML ({error.problem}). Use plain spaces, "
            "not tabs or no-break spaces, close each bracket and quote, and nest at most "
            f"{MAX_DEPTH} levels."
        ) from None
    except (YAMLError, ValueError, TypeError) as error:
        raise OverbankError(f"{path}: not valid YAML ({error}). Save it as plain text.") from None
    if not isinstance(document, dict):
        raise OverbankError(f"{path}: expected the keys model, inputs, outputs and studies.")
    _refuse_too_many_values(path, document)
    return document


def _refuse_too_many_values(path: Path, document: Any) -> None:
    unread, count = [document], 0
    while unread:
        value = unread.pop()
        if isinstance(value, dict | list):
            count += len(value)
            unread.extend(value.values() if isinstance(value, dict) else value)
        if count > MAX_VALUES:
            raise OverbankError(
                f"{path}: more than {MAX_VALUES:,} values. Remove aliases that refer to each other."
            )
