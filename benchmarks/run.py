"""`make benchmark`: run the named benchmarks, or all, and draw the two pages of their figures.

benchmarks/README.md gets every figure. docs/benchmarks.md is headlines.md with its blanks filled:
`{NAME: ROW}` stands for what that row of figures/NAME.json measured. ROW may hold a `*`, and
`{NAME: ROW #2}` takes only the second of its parts between semicolons, up to any bracket.
"""

import json
import re
import subprocess
import sys
from fnmatch import fnmatchcase

from common import FIGURES, ROOT

HEAD = """\
# All benchmarks

Every measured figure of Overbank, with its method. [The headlines](../docs/benchmarks.md) give the
few to choose by. Peers run side by side with Overbank, so trust ratios over times.

`make benchmark` measures everything again, which takes hours, and draws both pages from `figures/`
and `headlines.md`. `ONLY="mesh map_scale"` measures only some, and `ONLY=none` only draws.
Benchmarks that need reference data (`OVERBANK_DATA`), R with DiceKriging (`RSCRIPT`) or root for
SLURM skip without them.

| Benchmark | Measures |
| --- | --- |
"""
RECORDS = re.compile(r"(?<!def )\brecord\(\s*\"")  # scripts without this call are helpers
BLANK = re.compile(r"\{(\w+): (.+?)(?: #(\d))?\}")


def table_row(*cells):
    return f"| {' | '.join(str(cell).replace('|', '&#124;') for cell in cells)} |\n"


def all_figures(results):
    page = [HEAD, *(table_row(f"[{n}](#{n})", result["title"]) for n, result in results.items())]
    for name, result in results.items():
        page += [
            f"\n## {name}\n\n**{result['title']}.** {result['method']}\n\n",
            "| Figure | Measured |\n| --- | --- |\n",
            *(table_row(row["what"], row["measured"]) for row in result["figures"]),
            f"\n[{name}.py]({name}.py); {result['machine']}; {result['date']}.\n",
        ]
    return "".join(page)


def headlines(results):
    """A line that quotes a benchmark with no figures yet is left out."""

    def measured(blank):
        name, what, part = blank.groups()
        found = [row for row in results[name]["figures"] if fnmatchcase(row["what"], what)]
        if len(found) != 1:
            sys.exit(f"benchmarks/headlines.md: {blank[0]} names {len(found)} rows, and needs one.")
        text = found[0]["measured"]
        return text.split("; ")[int(part) - 1].split(" (")[0] if part else text

    lines = (ROOT / "benchmarks/headlines.md").read_text(encoding="utf-8").splitlines(keepends=True)
    return "".join(
        BLANK.sub(measured, line)
        for line in lines
        if all(blank[1] in results for blank in BLANK.finditer(line))
    )


def draw_pages():
    files = sorted(FIGURES.glob("*.json"))
    results = {file.stem: json.loads(file.read_text(encoding="utf-8")) for file in files}
    (ROOT / "benchmarks/README.md").write_text(all_figures(results), encoding="utf-8")
    (ROOT / "docs/benchmarks.md").write_text(headlines(results), encoding="utf-8")


def main(names):
    failed = []
    scripts = sorted((ROOT / "benchmarks").glob("*.py"))
    every = [path.stem for path in scripts if RECORDS.search(path.read_text(encoding="utf-8"))]
    for name in names or every:
        if (
            name != "none"
            and subprocess.run([sys.executable, ROOT / f"benchmarks/{name}.py"]).returncode
        ):
            failed.append(name)
    draw_pages()
    return f"These benchmarks failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
