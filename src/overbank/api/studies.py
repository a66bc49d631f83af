"""A study, its law and its result files."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from overbank import tables
from overbank.api.arguments import as_count, as_path, checked_seed, checking_keys, is_openturns
from overbank.api.draws import remember
from overbank.api.points import NamedArray, as_array
from overbank.campaign.outdated import require_current
from overbank.campaign.plan import RESULTS, Plan
from overbank.config import study as config
from overbank.errors import OverbankError, located
from overbank.laws import joint
from overbank.laws.check import check_laws


class Study(config.Study):
    """The checked settings of one study, as `load_study` gives them or as written here.

    It takes the blocks of a config as keywords. From `load_study` it also has `varying`, `ranges`
    and `choices`, by the sorted names of the inputs that are not fixed.

    >>> Study(inputs={"q": {"law": "normal", "mean": 300, "sd": 80}}).inputs["q"].sd
    80.0
    """

    def __init__(self, **blocks: Any) -> None:
        with checking_keys("Study"):
            super().__init__(**blocks)


def load_study(name: str, folder: Path | str = ".") -> Study:
    """One study of a study folder, checked, with its overrides applied and its ranges known.

    >>> load_study("main").varying
    ['k', 'q']
    """
    if not (folder := as_path(folder)).is_dir():
        raise OverbankError(f"{folder} is no folder. Give the one that holds config/config.yaml.")
    with contextlib.chdir(folder):
        plan = Plan()
        plan.check()
        study = plan.study(str(name)).study
    # With `ranges` in the order of `varying`, an array built from either has the same columns.
    blocks: dict[str, Any] = dict(study) | {"ranges": dict(sorted(study.ranges.items()))}
    return Study.model_construct(study.model_fields_set, **blocks)


class JointLaw(joint.JointLaw):
    """The law of a study's varying inputs; `joint_law` makes one without a study.

    Its arrays are (points, inputs), with one column for each of `names`. Those are sorted, unless
    `order` lists them otherwise. Without `dependent`, the copulas are dropped.

    >>> law = JointLaw(load_study("main"), dependent=True)
    >>> x = law.sample(1000, seed=0)
    >>> law.names, x.shape, x["q"].shape, law.logpdf(x).shape
    (['k', 'q'], (1000, 2), (1000,), (1000,))
    """

    def __init__(
        self, study: config.Study, dependent: bool = True, order: Sequence[str] = ()
    ) -> None:
        if not isinstance(study, config.Study):
            raise OverbankError("study: give a Study, such as `load_study('main')` returns.")
        if dependent not in (True, False):
            raise OverbankError(f"dependent: give True or False, not {dependent!r:.60}.")
        if not study.inputs.keys() - study.fixed.keys():
            raise OverbankError(f"no input of '{study.name}' varies, so it has no law.")
        if order and sorted(order) != sorted(study.inputs.keys() - study.fixed.keys()):
            raise OverbankError("order: list each input that varies once.")
        check_laws(study)
        super().__init__(study, dependent, order)
        self.study = study

    @property
    def choices(self) -> dict[str, list[str]]:
        return {name: labels for name in self.names if (labels := self.study.inputs[name].values)}

    def sample(self, n: int, seed: int | np.random.Generator = 0) -> np.ndarray:
        """Quasi-random points (n, inputs), in which a choice is the index of its value."""
        return self.named(super().sample(as_count(n, "n", 1), checked_seed(seed)))

    def sample_table(self, n: int, seed: int | np.random.Generator = 0) -> pd.DataFrame:
        """The same points as a data frame, in which a choice is its value as text."""
        table = pd.DataFrame(np.asarray(self.sample(n, seed)), columns=self.names)
        for name, labels in self.choices.items():
            table[name] = np.take(labels, table[name].astype(int))
        return table

    def to_openturns(self) -> Any:
        """The law as an OpenTURNS distribution of `names`; a choice is the index of its value."""
        from overbank.laws.exchange import to_openturns

        return to_openturns(self.study, joint.JointLaw(self.study, self.dependent, self.names))

    def named(self, x: np.ndarray) -> NamedArray:
        """Points of this law as they are handed to the caller."""
        remember(x, self)
        return NamedArray.of(x, self.names)

    def logpdf(self, x: Any) -> np.ndarray:
        """The log density (points,). With constraints or fixed tied inputs, it lacks a constant."""
        points, by_name = as_array(x, self.names, self.choices), sorted(self.names)
        return super().logpdf(points[:, [by_name.index(name) for name in self.names]])


def as_law(law: Any) -> JointLaw:
    """A study stands for its own law, with its dependence, and so does an OpenTURNS law."""
    if isinstance(law, config.Study):
        return JointLaw(law)
    if is_openturns(law, "getCopula"):
        from overbank.api.laws import joint_law  # which builds on this module

        return joint_law(law)
    if not isinstance(law, JointLaw):
        raise OverbankError(
            "law: give `joint_law(inputs)` or `JointLaw(study)`, from overbank.api."
        )
    return law


def refuse_outdated(path: Path) -> None:
    """If this is a result of a study, or a comparison of several, whose model has changed since."""
    folder = Path(os.path.normpath(path.absolute())).parent
    compared = folder.glob("*/hazard.csv") if path.name == "hazard_differences.csv" else ()
    for own in [table.parent for table in compared] or [folder]:
        if path.is_file() and own.parent.name == RESULTS.name:
            with contextlib.chdir(own.parents[1]), located(path):
                require_current(own.name, "`outdated=True`")


def read_result(path: Path | str, text: Sequence[str] = (), outdated: bool = False) -> pd.DataFrame:
    """A CSV file of results, such as runs.csv, coarse_runs.csv, hazard.csv or design_floods.csv.

    The columns named in `text` stay text, even if they hold numbers. The results of a model that
    has changed since are refused, unless `outdated` allows them.

    >>> read_result("results/main/runs.csv").query("status == 'ok'")[["q", "k", "depth"]].shape
    (16, 3)
    """
    path = as_path(path)
    if not outdated:
        refuse_outdated(path)
    try:
        return tables.read_result(path, [text] if isinstance(text, str) else text)
    except OSError as error:
        raise OverbankError(f"{path}: {error.strerror}. Give a CSV file of results/.") from None
    except ValueError:
        raise OverbankError(f"{path} is not a CSV file as Overbank writes them.") from None
