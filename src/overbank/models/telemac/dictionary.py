"""A module's dictionary: its keywords in both languages, and the files that they name."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from overbank.errors import OverbankError

_ENTRY = re.compile(r"^(NOM1?|TYPE|SUBMIT) *=\s*(?:'((?:[^'\n]|'')*)'|(\w+))", re.MULTILINE)
_SUPPLIED_BY_THE_LAUNCHER = ("CAS", "DICO")


@dataclass(frozen=True)
class Keyword:
    english: str
    french: str
    type: str  # STRING, INTEGER, REAL or LOGICAL
    file: str = ""  # the name under which the solver opens the file, such as T2DGEO
    read: bool = False
    writable: bool = False
    role: str = ""  # how the file is shared among ranks: SELAFIN, PARAL, SCAL and so on


class Dictionary:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise OverbankError(
                f"TELEMAC's dictionary {path} is missing. Check that `model.setup` loads a whole "
                "TELEMAC, with HOMETEL set to its root."
            )
        self.path = path
        entries: list[dict[str, str]] = []
        for key, quoted, bare in _ENTRY.findall(path.read_text("latin-1")):
            if key == "NOM":
                entries.append({})
            entries[-1][key] = quoted.replace("''", "'") or bare
        keywords = [_keyword(entry) for entry in entries]
        self.french = {keyword.french: keyword for keyword in keywords}
        self.english = {keyword.english: keyword for keyword in keywords}

    def find(self, name: str) -> Keyword | None:
        return self.english.get(name) or self.french.get(name)


@cache
def load_dictionary(path: Path) -> Dictionary:
    return Dictionary(path)


def _keyword(entry: dict[str, str]) -> Keyword:
    names = entry["NOM1"], entry["NOM"], entry["TYPE"]
    if not entry.get("SUBMIT"):
        return Keyword(*names)
    _, file, _, _, access, role = entry["SUBMIT"].split(";")
    read = "LIT" in access and role not in _SUPPLIED_BY_THE_LAUNCHER
    return Keyword(*names, file, read, "ECR" in access, role)
