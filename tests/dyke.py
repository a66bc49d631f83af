"""A copy of the dyke case that tests can change, and run for a short while on real TELEMAC."""

import shutil
import tempfile
from pathlib import Path

from support import ROOT

from overbank.campaign.store import Shelf
from overbank.config.outputs import Output
from overbank.config.telemac import TelemacSpec
from overbank.models.base import RunPlace
from overbank.models.telemac.model import TelemacModel
from overbank.spatial import selafin

# A flood that breaches the dyke within the first half hour.
POINT = {"ks": 15.0, "qmax": 600.0, "tm": 300.0, "d": 1500.0, "do": 100.0}
POINT |= {"cf": 5.0, "cc": 6.5, "l": 200.0, "loc": 2250.0}
SHORT = {"DURATION": 1800}
P7 = {"at": (2250, 100)}
GAIA = """\
GEOMETRY FILE = mesh.slf
BOUNDARY CONDITIONS FILE = gaia.cli
RESULTS FILE = gaia.slf
CLASSES TYPE OF SEDIMENT = NCO
CLASSES SEDIMENT DIAMETERS = 0.002
CLASSES INITIAL FRACTION = 1.
BED LOAD FOR ALL SANDS = YES
"""


class Dyke:
    def __init__(self, root):
        self.root, self.case = root, root / "case"
        shutil.copytree(ROOT / "resources" / "dyke_breach", self.case)

    def edit(self, name, old, new):
        text = (self.case / name).read_text()
        assert old in text
        (self.case / name).write_text(text.replace(old, new))

    def add_variable(self, file, name, values):
        with selafin.reading(self.case / file) as reader:
            header, frames = reader.header, list(reader.frames())
        header = header.with_variables(dict.fromkeys([*header.variables, name], ""))
        selafin.write(self.case / file, header, [(t, {**f, name: values}) for t, f in frames])

    def make_plain(self, name):
        """Replace a template by what it gives at POINT; return the file."""
        model = self.model()
        source = model.case.sources[name]
        (self.case / name).write_bytes(source.template.render(model._helpers | POINT))
        source.path.unlink()
        return self.case / name

    def model(self, outputs=None, keywords=None, **keys):
        keys = {"case": "case", "steering": "breach.cas"} | keys
        spec = TelemacSpec(kind="telemac", keywords=SHORT | (keywords or {}), **keys)
        outputs = {name: Output(**keys) for name, keys in (outputs or {"P7": P7}).items()}
        return TelemacModel(spec, outputs, self.root)

    def staged(self, model):
        folder = Path(tempfile.mkdtemp(dir=self.root))
        return TelemacModel(model.stage(folder), model.outputs, folder)

    def run(self, model, ranks=1, mpi=None, **changes):
        """The run as the store gives it back."""
        folder = Path(tempfile.mkdtemp(dir=self.root))
        (folder / "run").mkdir()
        place, point = RunPlace(folder / "run", folder / "log", ranks, mpi), POINT | changes
        shelf = Shelf(folder)
        shelf.save("only", {"inputs": point}, model.run(point, place), place.log)
        return shelf.open("only")

    def outputs(self, model, **options):
        return model.extract(self.run(model, **options))
