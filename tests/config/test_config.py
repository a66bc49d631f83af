import copy
import json
import re

import pytest
from support import ROOT

from overbank.campaign.plan import Plan
from overbank.config.load import load_config, resolve_study
from overbank.config.reference import blocks, with_fresh_tables
from overbank.errors import OverbankError

CONFIG = {
    "model": {"kind": "command", "case": "case", "run": "sh run.sh"},
    "inputs": {
        "ks": {"law": "uniform", "min": 10, "max": 20},
        "q": {"law": "normal", "mean": 5, "sd": 1},
    },
    "outputs": {"y": {}},
    "studies": {"s": {"runs": 10}},
}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Plans and checks CONFIG with some keys changed, or a config's own text."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "case").mkdir()
    (tmp_path / "case/run.sh.j2").write_text("echo {{ ks }} {{ q }}")
    (tmp_path / "config").mkdir()

    def plan(changes):
        config = copy.deepcopy(CONFIG)
        for path, value in changes.items() if isinstance(changes, dict) else ():
            *parents, key = path.split(".")
            block = config
            for parent in parents:
                block = block[parent]
            block[key] = value
        text = changes if isinstance(changes, bytes) else json.dumps(config).encode()
        (tmp_path / "config/config.yaml").write_bytes(text)
        planned = Plan()
        planned.check()
        return planned

    return plan


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sead": 1}, "unknown key 'sead'. Did you mean 'seed'"),
        ({"studies.s.run": 1}, "studies.s: unknown key 'run'. Did you mean 'runs'"),
        ({"model.kind": "comand"}, "model: 'comand' is not known. Did you mean 'command'"),
        ({"model": {"kind": "python"}}, "model.function: is missing"),
        ({"inputs.q.sd": -1}, "inputs.q"),
        ({"inputs.ks.min": "7,5"}, "inputs.ks.min: '7,5' .* decimals with a point"),
        ({"inputs.x": {"law": "uniform", "min": 0, "max": 1}}, "inputs.x: no template"),
        ({"inputs": {"ks": CONFIG["inputs"]["ks"]}}, "run.sh.j2 uses 'q', which is not an input"),
        ({"outputs.Status": {}}, "outputs.Status: the name clashes with a column of runs.csv"),
        ({"outputs.KS": {}}, "outputs.KS: the name clashes with inputs.ks"),
        ({"studies.s.fixed": {"kss": 1}}, "studies.s.fixed: 'kss' .* Did you mean 'ks'"),
        ({"studies.s.fixed": {"ks": 1, "q": 1}}, "every input is fixed"),
        ({"studies.s.runs": 10**7}, "studies.s.runs: should be less than or equal to 200000"),
        ({"studies.s.model": {"cas": "x"}}, "studies.s.model: unknown key 'cas'"),
        ({"studies": {"a/b": {}}}, "cannot be a folder"),
        ({"events": {"e": {"output": "z", "above": 1}}}, "events.e.output: 'z' is not an output"),
        ({"store": "results/runs"}, "store: .* outside results/"),
        ({"constraints": ["ks < 0"]}, "constraints"),
        (
            {"dependence": [{"pair": ["ks", "q"], "copula": "gaussian", "parameters": [1.2]}]},
            r"dependence\[0\]",
        ),
        (
            {"studies.s": {"design": {"kind": "sweep", "inputs": {"ks": [3, 2, 1]}}}},
            "design.inputs.ks: .* rising order",
        ),
        (b"", "expected the keys|empty"),
        (b"seed: 1\nseed: 2\n", 'line 2: found duplicate key "seed"'),
        (b"model:\n\tkind: table\n", "line 2: not valid YAML"),
        (b"a: " + b"[" * 5000, "nests more than 20 levels"),
        (b"a: &a [*a]", "nests more than 20 levels"),
        (b"a: !!binary /w==", "line 1: this is no plain key or value"),
        (b"a: {{ ks }}", "line 1: this is no plain key or value"),
        ({"studies.s.checks": True}, "studies.s: `checks` is no switch"),
        ({"inputs.ks": {"law": "choice", "values": [True, False]}}, "Put true in quotes"),
        (b"#" * 2_000_000, "MB|large"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_wrong_config_is_refused_with_its_file_and_key(plan, changes, message):
    with pytest.raises(OverbankError, match=message) as refusal:
        plan(changes)
    assert "config/config.yaml" in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_reads_the_same(plan, encoding):
    text = "# débit\r\n" + json.dumps(CONFIG, indent=1).replace("\n", "\r\n")
    assert plan(text.encode(encoding)).config == plan({}).config


def test_a_study_changes_keys_of_an_input_or_replaces_it(plan):
    changes = {"ks": {"max": 30}, "q": {"law": "uniform", "min": 0, "max": 1}}
    study = plan({"studies.s.inputs": changes}).study("s").study
    assert study.ranges == {"ks": (10, 30), "q": (0, 1)}


def test_the_page_of_keys_agrees_with_the_schema():
    page = (ROOT / "config/README.md").read_text(encoding="utf-8")
    assert with_fresh_tables(page) == page, "run `make reference`"
    assert not re.search(r"\|  \|$", page, re.MULTILINE), "a key has no description"
    with_keys = {name for name, block in blocks().items() if block.model_fields.keys() - {"kind"}}
    worked_out = {"Study", "LawSpec", "Coarse"}
    adding_no_key = {"PythonSpec", "PythonResultsSpec", "CommandResultsSpec"}
    assert set(re.findall(r"<!-- keys: (\w+)", page)) == with_keys - worked_out - adding_no_key


def test_a_choice_that_is_a_number_can_be_fixed(tmp_path):
    inputs = CONFIG["inputs"] | {"c": {"law": "choice", "values": [0.5, 1.0]}}
    config = CONFIG | {"inputs": inputs, "studies": {"s": {"fixed": {"c": 1.0}}}}
    (path := tmp_path / "config.yaml").write_text(json.dumps(config))
    assert resolve_study(load_config(path), "s").fixed == {"c": "1.0"}
