"""`python -m overbank.config.reference FILE` rewrites the tables of keys in config/README.md."""

import importlib
import json
import pkgutil
import re
import sys
from pathlib import Path

from pydantic.fields import FieldInfo

import overbank.config
from overbank.config.base import Block

_TABLE = re.compile(r"(<!-- keys: (\w+)(?: without (\w+))? -->\n)(?:\|.*\n)*")


def blocks() -> dict[str, type[Block]]:
    for module in pkgutil.iter_modules(overbank.config.__path__):
        importlib.import_module(f"overbank.config.{module.name}")
    found, unread = {}, Block.__subclasses__()
    while unread:
        block = unread.pop()
        unread += block.__subclasses__()
        if block.__module__.startswith("overbank.config."):
            found[block.__name__] = block
    return found


def with_fresh_tables(page: str) -> str:
    known = blocks()

    def table(found: re.Match[str]) -> str:
        shown_elsewhere = known[found[3]].model_fields if found[3] else {}
        rows = [
            f"| `{name}` | {_default(field)} | {field.description or ''} |\n"
            for name, field in known[found[2]].model_fields.items()
            if name != "kind" and name not in shown_elsewhere
        ]
        return "".join([found[1], "| Key | Default | Meaning |\n| --- | --- | --- |\n", *rows])

    return _TABLE.sub(table, page)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, Block) or value in (None, "", [], {}):
        return ""
    return f"`{json.dumps(value).replace(chr(34), '')}`"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_fresh_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
