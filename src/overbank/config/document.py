"""The YAML of a config file, read within limits."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from overbank.errors import OverbankError
from overbank.text import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000  # counted with aliases expanded

_TAG = "tag:yaml.org,2002:"
_JSON_KINDS = ("map", "seq", "str", "int", "float", "bool", "null")


def read_document(path: Path) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)  # YAML 1.2: 1e-4 is a number, and `no` is a word
    yaml.max_depth = MAX_DEPTH
    try:
        root = yaml.compose(read_text(path, MAX_BYTES))
        if not isinstance(root, MappingNode):
            raise OverbankError(f"{path}: expected the keys model, inputs, outputs and studies.")
        _fit_for_json(path, root)
        return yaml.constructor.construct_document(root)
    except DuplicateKeyError as error:
        problem = str(error.problem).split(" with value")[0]
        raise OverbankError(
            f"{path}, line {error.problem_mark.line + 1}: {problem}. Keep one of the two."
        ) from None
    except MaxDepthExceededError:
        raise _too_deep(path) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise OverbankError(
            f"{path}, line {mark.line + 1}: not valid YAML ({problem}). Use plain spaces, "
            "not tabs or no-break spaces, and close each bracket and quote."
        ) from None
    except (YAMLError, ValueError, TypeError, KeyError) as error:
        raise OverbankError(f"{path}: not valid YAML ({error}). Save it as plain text.") from None


def _fit_for_json(path: Path, root: Node) -> None:
    """Settings travel as JSON, so keys and dates become text. No alias is expanded before this."""
    unread, count = [(root, 0)], 0
    while unread:
        node, depth = unread.pop()
        if node.tag == f"{_TAG}timestamp":
            node.tag = f"{_TAG}str"
        if str(node.tag).removeprefix(_TAG) not in _JSON_KINDS:
            raise _not_plain(path, node)
        children = node.value if isinstance(node, SequenceNode) else []
        for key, value in node.value if isinstance(node, MappingNode) else ():
            if not isinstance(key, ScalarNode):
                raise _not_plain(path, key)
            if key.tag != f"{_TAG}merge":
                key.tag = f"{_TAG}str"
            children.append(value)
        if (count := count + len(children)) > MAX_VALUES:
            raise OverbankError(
                f"{path}: more than {MAX_VALUES:,} values. Remove aliases that refer to each other."
            )
        if depth > MAX_DEPTH:
            raise _too_deep(path)
        unread += [(child, depth + 1) for child in children]


def _too_deep(path: Path) -> OverbankError:
    return OverbankError(
        f"{path}: it nests more than {MAX_DEPTH} levels. Close each bracket, and remove aliases "
        "that refer to each other."
    )


def _not_plain(path: Path, node: Node) -> OverbankError:
    return OverbankError(
        f"{path}, line {node.start_mark.line + 1}: this is no plain key or value. Remove any "
        "`!` tag, and put quotes around text such as {{ name }}."
    )
