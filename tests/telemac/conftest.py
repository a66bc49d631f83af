import pytest
from dyke import Dyke


@pytest.fixture
def dyke(tmp_path, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")  # the cores may be busy
    return Dyke(tmp_path / "crue décennale")
