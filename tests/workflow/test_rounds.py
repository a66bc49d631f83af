import pytest
from toy import Toy

from overbank.campaign.plan import Plan


@pytest.mark.slow
def test_adaptive_rounds_show_in_the_dry_run_and_are_never_repeated(tmp_path):
    toy = Toy(tmp_path, runs=16)
    toy.config["studies"]["main"]["design"] = {"kind": "adaptive", "initial": 8, "round_runs": 4}
    toy.snakemake("runs", "--dry-run")
    assert all(f"4 runs: main-round-{number}" in toy.said for number in (1, 2))
    assert not (toy.folder / "store").exists()

    assert toy.snakemake("runs").started == 16
    before = toy.runs()
    assert before["run"].nunique() == 16
    assert toy.snakemake("runs").rules == set()

    toy.config["studies"]["main"] |= {"runs": 19, "checks": 2}
    assert toy.snakemake("runs").started == 5
    assert toy.runs().head(16).equals(before)
    assert toy.runs()["role"].tolist() == ["design"] * 19 + ["check"] * 2

    toy.config["inputs"]["a"]["range"] = [0, 0.6]
    narrowed = toy.snakemake("runs").runs().query("role == 'design'")
    assert len(narrowed) == 19
    assert narrowed["a"].max() <= 0.6
    assert set(before.query("a <= 0.6")["run"]) <= set(narrowed["run"])


def test_an_input_that_is_no_longer_fixed_leaves_the_recorded_points(tmp_path, monkeypatch):
    toy = Toy(tmp_path)
    toy.config["studies"]["main"]["fixed"] = {"b": 0.5}
    toy.save()
    monkeypatch.chdir(toy.folder)
    Plan().study("main").design.record()
    del toy.config["studies"]["main"]["fixed"], toy.config["inputs"]["b"]
    toy.save()
    assert {tuple(point) for point in Plan().study("main").design.points} == {("a",)}
