"""A quick study whose model notes each start, for tests of the workflow."""

import copy
import re
import subprocess

import pandas as pd
from support import call, command, make_study

MODEL = """\
import os, time

def evaluate(x):
    with open(x["starts"], "a") as starts:
        print(os.getpid(), x["a"], x["b"], file=starts)
    time.sleep(x.get("sleep", 0))
    if x["a"] > x.get("fails_above", 9):
        raise ValueError("the flood is too large")
    return {"y": x["a"] + 2 * x["b"] ** 2, "z": x["a"] * x["b"]}
"""


class Toy:
    def __init__(self, tmp_path, runs=12, files=None, **constants):
        self.folder = tmp_path / "étude 1"
        self.starts_file = tmp_path / "starts"
        self.starts_file.touch()
        constants["starts"] = str(self.starts_file)
        self.config = {
            "seed": 0,
            "model": {"kind": "python", "function": "model.py:evaluate", "constants": constants},
            "inputs": {name: {"law": "uniform", "min": 0, "max": 1} for name in "ab"},
            "outputs": {"y": {}},
            "studies": {"main": {"runs": runs}},
        }
        make_study(self.folder, self.config, {"model.py": MODEL} | (files or {}))

    def save(self):
        make_study(self.folder, self.config)

    def starts(self):
        return self.starts_file.read_text().splitlines()

    def runs(self, study="main"):
        return pd.read_csv(self.folder / "results" / study / "runs.csv")

    def snakemake(self, *arguments, fails=False):
        """Save the config and run. Sets `started`, the model's starts, and `rules`, which ran."""
        self.save()
        before = len(self.starts())
        where = () if {"--profile", "--cores"} & set(arguments) else ("--cores", 2)
        done = call(self.folder, "snakemake", *arguments, *where, fails=fails)
        self.said = done.stdout + done.stderr
        self.started = len(self.starts()) - before
        self.rules = set(re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", self.said))
        return self

    def start(self, *arguments, log=subprocess.DEVNULL):
        """Snakemake in the background, taking signals as it would in a terminal."""
        self.save()
        return subprocess.Popen(
            ["env", "--default-signal=INT,HUP", *command("snakemake", *arguments)],
            cwd=self.folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def overbank(self, *arguments, fails=False):
        self.save()
        return call(self.folder, "overbank", *arguments, fails=fails)

    def edited(self):
        return copy.deepcopy(self.config)
