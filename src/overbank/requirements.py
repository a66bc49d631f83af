"""The requirements file that lets a study be repeated years later."""

import json
from importlib.metadata import PackageNotFoundError, distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_OPTIONAL = {"hydrology", "anuga"}


def pinned_requirements() -> str:
    """This Overbank, from where it was installed, and all that it rests on, at today's versions."""
    versions: dict[str, str] = {}
    unread = [("overbank", _OPTIONAL)]
    while unread:
        name, extras = unread.pop()
        for need in map(Requirement, distribution(name).requires or ()):
            applies = not need.marker or any(
                need.marker.evaluate({"extra": e}) for e in ("", *extras)
            )
            if applies and (key := canonicalize_name(need.name)) not in versions:
                try:
                    versions[key] = distribution(key).version
                except PackageNotFoundError:  # an optional one
                    continue
                unread.append((key, need.extras))
    pins = [f"{name}=={version}" for name, version in sorted(versions.items())]
    return "\n".join(
        ["# To repeat this study: pip install -r requirements.txt", _own_pin(), *pins, ""]
    )


def _own_pin() -> str:
    """From the origin that the installer recorded (PEP 610)."""
    package = distribution("overbank")
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"overbank @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    if origin:
        return f"overbank @ {origin['url']}  # version {package.version}"
    return f"overbank=={package.version}"
