"""`python -m overbank.steps.report PART...`: results/report.html, from each study's part."""

import sys
from pathlib import Path

from overbank.errors import exit_on_error
from overbank.report.assembly import assemble

if __name__ == "__main__":
    with exit_on_error():
        assemble(Path("results"), [Path(part) for part in sys.argv[1:]], title=Path.cwd().name)
