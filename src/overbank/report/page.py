"""Put sections into one HTML file that needs no network and runs no script."""

import base64
import io
import os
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
    """The contents of sections under one heading, with what they send to the first page."""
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
) -> None:
    """Figures shrink inside the page if it would be too large; their own files stay sharp."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("overbank.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["link"] = lambda file: quote(os.path.relpath(file, path.parent))
    values = {"title": title, "subtitle": subtitle, "chapters": chapters, "glossary": glossary}
    warnings = [item | {"chapter": part["title"]} for part in chapters for item in part["warnings"]]
    values |= {"warnings": sorted(warnings, key=_PLACE)}
    sections = [section for part in chapters for section in part["sections"]]
    stems = [block["stem"] for part in sections for block in part["blocks"] if "stem" in block]
    for scale in (1, *SCALES):
        images = {stem: _embedded(Path(f"{stem}.png"), scale) for stem in stems}
        page = environment.get_template("page.html").render(images=images, **values).encode()
        if len(page) <= MAX_BYTES:
            break
    with atomic(path) as draft:
        draft.write_bytes(page)


def _embedded(png: Path, scale: float) -> str:
    if scale == 1:
        return f"data:image/png;base64,{base64.b64encode(png.read_bytes()).decode()}"
    smaller = io.BytesIO()
    with Image.open(png) as image:
        size = round(image.width * scale), round(image.height * scale)
        image.convert("RGB").resize(size).save(smaller, "webp", quality=80, method=2)
    return f"data:image/webp;base64,{base64.b64encode(smaller.getvalue()).decode()}"
