"""Put sections into one HTML file that needs no network and runs no script."""

import base64
import html
import io
import os
import re
from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from PIL import Image

from overbank.files import atomic

MAX_BYTES = 9_500_000
SCALES = (0.8, 0.6, 0.45, 0.33, 0.2, 0.1)  # of the embedded copies, tried until the page fits

_PLACE = itemgetter("place")


def chapter(title: str, summary: str, sections: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The contents of sections under one heading, with all their warnings and findings."""
    gathered = {
        kind: sorted((item for section in sections for item in section[kind]), key=_PLACE)
        for kind in ("warnings", "findings")
    }
    return {"title": title, "summary": summary, "sections": sections} | gathered


def write_page(
    path: Path,
    title: str,
    subtitle: str,
    chapters: Sequence[dict[str, Any]],
    glossary: Mapping[str, str],
    cover: Mapping[str, Any] | None = None,
) -> None:
    """With no `cover`, the page opens with every warning and finding, as a short one should.

    Figures shrink inside the page if it would be too large; their own files stay sharp.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("overbank.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["prose"] = prose
    environment.filters["link"] = lambda file: quote(os.path.relpath(file, path.parent))
    values = {"title": title, "subtitle": subtitle, "chapters": chapters, "glossary": glossary}
    values |= {"body": _part(chapters, False, bool(cover)), "annex": _part(chapters, True, True)}
    sections = [section for part in chapters for section in part["sections"]]
    sections += [cover] if cover else []
    stems = [block["stem"] for part in sections for block in part["blocks"] if "stem" in block]
    template = environment.get_template("page.html")
    for scale in (1, *SCALES):
        images = {stem: _embedded(Path(f"{stem}.png"), scale) for stem in stems}
        page = template.render(images=images, cover=cover, **values).encode()
        if len(page) <= MAX_BYTES:
            break
    with atomic(path) as draft:
        draft.write_bytes(page)


def prose(text: str) -> str:
    """The text as HTML. A `key` is set as code, and a figure stays in one piece with its marks."""
    text = re.sub(r"`([\w.:/ -]+)`", r"<code>\1</code>", html.escape(text))
    text = re.sub(r" (?=†)|(?<=\d) (?=(?:m|ha|years?)\b)|(?<=Q²) (?=[−\d])", "\u00a0", text)
    return re.sub(r"\d[\d.\u202f]*-year", r'<span class="whole">\g<0></span>', text)


def _part(
    chapters: Sequence[dict[str, Any]], annex: bool, with_statements: bool
) -> list[dict[str, Any]]:
    """The chapters with only what is in the annex, or before it. Empty ones are left out."""
    kinds = ("warnings", "findings", "blocks") if with_statements else ("blocks",)
    kept = []
    for whole in chapters:
        sections = []
        said: set[str] = set()
        for section in whole["sections"]:
            own = {
                kind: [item for item in section[kind] if item["annex"] == annex] for kind in kinds
            }
            own["warnings"] = [_unless_said(item, said) for item in own.get("warnings", ())]
            if any(own.values()):
                sections.append(section | {"findings": []} | own)
        if sections:
            kept.append(whole | {"sections": sections})
    return kept


def _unless_said(warning: dict[str, Any], said: set[str]) -> dict[str, Any]:
    """One cause often spoils several tables of a study. It is given with the first of them."""
    detail = "" if warning["detail"] in said else warning["detail"]
    said.add(detail)
    return warning | {"detail": detail}


def _embedded(png: Path, scale: float) -> str:
    if scale == 1:
        return f"data:image/png;base64,{base64.b64encode(png.read_bytes()).decode()}"
    smaller = io.BytesIO()
    with Image.open(png) as image:
        size = round(image.width * scale), round(image.height * scale)
        image.convert("RGB").resize(size).save(smaller, "webp", quality=80, method=2)
    return f"data:image/webp;base64,{base64.b64encode(smaller.getvalue()).decode()}"
