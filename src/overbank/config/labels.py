"""The labels of regimes and choices."""


def label(value: object) -> str:
    """A label, spelt one way: true, 1 and 1.0 are all "1"."""
    text = str(value).strip()
    try:
        return f"{float({'true': '1', 'false': '0'}.get(text.lower(), text)):.15g}"
    except ValueError:
        return text
