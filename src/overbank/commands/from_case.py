"""A first study from an existing TELEMAC-2D case, which is left as it is."""

import json
import shutil
from pathlib import Path

from overbank.models.telemac.adoption import Offer, adopt

_CONFIG = """\
# A first study of {name}. config/README.md lists every key.
seed: 1

model:
  kind: telemac
  case: case # files ending in .j2 are templates over the inputs
  steering: {steering}
{more}
# These laws are placeholders: put what you know of the river in their place.
inputs:
{inputs}
outputs:
  # A low point near the middle of the mesh. Add yours, or list them with `points: points.csv`.
  depth_at_centre: {{variable: depth, statistic: max, at: [{x:.10g}, {y:.10g}], unit: m, min: 0}}
  flooded_area: {{variable: area, statistic: max, polygon: all, unit: m², min: 0}}

studies:
  first: {{runs: 20}}
"""


def study_from_case(steering: Path, folder: Path) -> None:
    """Write config/config.yaml and the copy of the case, and say what to edit next."""
    case = adopt(steering)
    for name, content in case.files.items():
        (copy := folder / "case" / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            copy.write_bytes(content)
        else:
            shutil.copyfile(content, copy)
    settings = {"files": {name: f"case/{copy}" for name, copy in case.stand_ins.items()}}
    more = settings | {"hook": case.hook and f"case/{case.hook}"}
    config = _CONFIG.format(
        name=_yaml(steering.name),
        steering=_yaml(steering.name),
        more="".join(f"  {key}: {_yaml(value)}\n" for key, value in more.items() if value),
        inputs="".join(map(_input, case.offers)),
        x=case.centre[0],
        y=case.centre[1],
    )
    (folder / "config").mkdir(exist_ok=True)
    (folder / "config" / "config.yaml").write_text(config, encoding="utf-8")
    print(f"Copied {len(case.files)} files to {folder / 'case'}; the original is untouched.")
    for note in case.notes:
        print(note)
    print(f"Next, in {folder / 'config' / 'config.yaml'}:")
    print("  1. Give these inputs their real laws; the ranges offered are placeholders.")
    for offer in case.offers:
        print(f"       {offer.name}: {offer.meaning}")
    print("  2. Put your own points under `outputs`.")
    print("  3. For another input, write {{ name }} in a file of the case and end its name in .j2.")
    print("Then `overbank check` draws the mesh with the points and does one run.")


def _input(offer: Offer) -> str:
    low, high = 0.75 * offer.value, 1.25 * offer.value
    law = f"{{law: uniform, min: {low:.10g}, max: {high:.10g}}}"
    return f"  # {offer.meaning}; {offer.value:g} gives the case as it is\n  {offer.name}: {law}\n"


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
