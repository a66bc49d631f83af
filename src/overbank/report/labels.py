"""Carry a study's labels to the rule that draws it, since its settings file leaves them out."""

from collections.abc import Mapping

from overbank.config.schema import Config
from overbank.config.study import Study

BLOCKS = ("inputs", "outputs", "events")
Labels = Mapping[str, Mapping[str, str]]  # by block, then by name


def labels_of(study: Study, config: Config | None = None) -> Labels:
    """An input or output that the study gives anew keeps the label that it has in `config`."""
    return {
        block: {
            name: spec.label
            for source in filter(None, (config, study))
            for name, spec in getattr(source, block).items()
            if spec.label and name in getattr(study, block)
        }
        for block in BLOCKS
    }


def with_labels(study: Study, labels: Labels) -> Study:
    changed = {
        block: {
            name: spec.model_copy(update={"label": labels[block].get(name, "")})
            for name, spec in getattr(study, block).items()
        }
        for block in BLOCKS
    }
    return study.model_copy(update=changed)
