"""Where the workflow, the pinned environments and the example studies are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# A wheel carries them in the package; in a clone they stand at the top.
BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
