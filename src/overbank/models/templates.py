"""Files ending in .j2, filled in with a run's inputs."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta

from overbank.errors import OverbankError, nearest

SUFFIX = ".j2"

_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)


class Template:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Bytes that are not UTF-8, such as Latin-1 comments, pass through unchanged.
        source = path.read_text("utf-8-sig", "surrogateescape")
        try:
            tree = _JINJA.parse(source)
            self.names = jinja2.meta.find_undeclared_variables(tree)
            self._template = _JINJA.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            raise OverbankError(
                f"{path}, line {error.lineno}: {error.message} Mend the Jinja template."
            ) from None

    def render(self, names: Mapping[str, Any]) -> bytes:
        try:
            return self._template.render(names).encode("utf-8", "surrogateescape")
        except (OverbankError, jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as e:
            raise OverbankError(f"{self.path} cannot be filled in: {e}") from None


def check_names(
    templates: Iterable[Template],
    inputs: Collection[str],
    others: Collection[str] = (),
    used_elsewhere: Collection[str] = (),
) -> None:
    """Refuse a template that names no such input, and an input that nothing uses."""
    used = set(used_elsewhere)
    for template in templates:
        for name in sorted(template.names - {*inputs, *others}):
            raise OverbankError(
                f"{template.path} uses '{name}', which is not an input. "
                f"{nearest(name, [*inputs, *others])} Or add it under `inputs`."
            )
        used |= template.names
    for name in inputs:
        if name not in used:
            raise OverbankError(
                f"inputs.{name}: no template of the case uses it, so it could change nothing. "
                f"Write {{{{ {name} }}}} in a file ending in {SUFFIX}, or remove the input."
            )
