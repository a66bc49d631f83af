"""The part of a study that one rule reads, in a file named by its content.

A rule reruns exactly when that name changes, and a queued job cannot see later edits.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any

import overbank
from overbank.campaign.aims import law_files
from overbank.campaign.case import case_name
from overbank.campaign.manifest import STATE
from overbank.campaign.plan import RESULTS
from overbank.campaign.readings import Readings, runs_users_code
from overbank.config.maps import DRAWING_KEYS
from overbank.config.study import Study
from overbank.files import atomic, digest, file_digest, json_pieces, text_digest


@cache
def own_code() -> str:
    """The digest of Overbank itself, since every commit between two releases has one version."""
    package = Path(overbank.__file__).parent
    files = (p for p in package.rglob("*.*") if p.suffix in (".py", ".html", ".css", ".js"))
    return digest({str(path.relative_to(package)): file_digest(path) for path in files})


def settings_files(
    study: Study, fields: tuple[str, ...], refresh: bool, step: str | None = None
) -> list[str]:
    """The settings file, then the results of other studies that these settings name.

    `step` is given for one that may run a user's code, whose files then count too.
    """
    chosen = {"name", *fields, *(("case", "store") if "model" in fields else ())}
    chosen |= {"store"} if "coarse" in fields else set()
    content = _dump(study, chosen)
    named = law_files(study) if chosen & {"inputs", "dependence"} else []
    named += [study.observed] if "observed" in chosen and study.observed else []
    made_here = [file for file in named if Path(file).is_relative_to(RESULTS)]
    decisive = content | {"files": [file_digest(Path(f)) for f in named if f not in made_here]}
    if "model" in chosen and study.case:  # the case decides, not how or where it is run
        decisive |= _what_decides(study)
    if "coarse" in chosen and study.coarse and study.coarse.case:
        decisive["coarse"] = _what_decides(study.coarse_study()) | {"runs": study.coarse.runs}
    if step and runs_users_code(study, step):
        decisive["readings"] = Readings(study, step).token(for_jobs=refresh)
    return [frozen("settings", content, [own_code(), decisive], refresh), *made_here]


def _what_decides(study: Study) -> dict[str, Any]:
    how_read = [getattr(study.model, key, None) for key in ("crs", "allow_peak_at")]
    return {"case": case_name(study), "model": how_read}


def frozen(kind: str, content: Any, decisive: Any = None, refresh: bool = False) -> str:
    """Write `content` under the digest of what is `decisive` in it; by default all of it.

    Only the Snakemake in control may `refresh` the rest, since queued jobs read these files.
    """
    path = STATE / kind / f"{digest(content if decisive is None else decisive)}.json"
    before = path.stat() if path.exists() else None
    if not before or (refresh and file_digest(path) != text_digest(json_pieces(content))):
        with atomic(path) as draft:
            with draft.open("w") as file:
                file.writelines(json_pieces(content))
            if before:  # Snakemake must not take this for a change
                os.utime(draft, ns=(before.st_atime_ns, before.st_mtime_ns))
    return str(path)


def _dump(study: Study, fields: set[str]) -> dict[str, Any]:
    # Blocks give only the keys that the user wrote, since validators look at which were given.
    whole = fields - study.model_fields_set | fields & {"design"}
    apart = {"maps": DRAWING_KEYS}  # the rules that draw take these as parameters
    given = study.model_dump(mode="json", include=fields - whole, exclude=apart, exclude_unset=True)
    return study.model_dump(mode="json", include=whole) | given
