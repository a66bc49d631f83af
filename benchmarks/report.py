"""The report's size and drawing time with 4 outputs and with 100, and how a browser takes it."""

import shutil
import time

import common
import numpy as np
import reports

MAX_MB, MAX_FINDINGS, MAX_PAGES = 10, 5, 8
DYKE = common.WORK / "dyke study é" / "results" / "report.html"  # from dyke_study.py


def config(count):
    return {
        "inputs": reports.uniform("flow", "duration", "friction", "place", "width"),
        "dependence": [{"pair": ["flow", "duration"], "copula": "gaussian", "parameters": [0.7]}],
        "outputs": {f"km_{at}": {"unit": "m"} for at in range(count)},
        "events": {"deep": {"output": "km_0", "above": 2.4}},
        "studies": {"valley": {"runs": 60}},
    }


def depths(x, count):
    """A flood that fades down a valley, where a breach matters near it and friction far down."""
    return {
        f"km_{at}": (1 - 0.8 * along) * (2 * x["flow"] + x["duration"])
        + 1.5 * along**2 * x["friction"]
        + 2 * np.exp(-30 * (along - 0.5) ** 2) * x["width"] * (0.5 + x["place"])
        for at, along in enumerate(np.linspace(0, 1, count))
    }


def measure(count):
    folder = common.WORK / f"report_{count}"
    shutil.rmtree(folder, ignore_errors=True)
    studies = reports.analyse(folder, config(count), lambda x: depths(x, count))
    start = time.process_time()
    page_file = reports.report(folder, studies)
    seconds, size = time.process_time() - start, page_file.stat().st_size / 1e6
    text, name = page_file.read_text(encoding="utf-8"), f"{count} outputs"
    findings = text.split('<ol class="findings">')[1].split("</ol>")[0].count("<li>")
    figures = [
        common.figure(f"{name}: size", f"{size:.1f} MB", f"under {MAX_MB} MB", size < MAX_MB),
        common.figure(f"{name}: drawing", f"{seconds:.1f} s of CPU, {text.count('<img')} figures"),
        common.figure(
            f"{name}: findings on page one",
            str(findings),
            f"at most {MAX_FINDINGS}",
            findings <= MAX_FINDINGS,
        ),
    ]
    return [*figures, *in_a_browser(page_file, name)]


def in_a_browser(page_file, name):
    if not reports.CHROMIUM:
        print("Skipped the browser: chromium is not on PATH.")
        return []
    with reports.opened(page_file) as (page, trouble):
        cover, body, pages = reports.printed_pages(page)
    return [
        common.figure(f"{name}: console errors and requests", str(len(trouble)), "0", not trouble),
        common.figure(
            f"{name}: A4 pages before the annex",
            f"{body} of {pages}; the findings take {cover}",
            f"at most {MAX_PAGES}; the findings take 1",
            body <= MAX_PAGES and cover == 1,
        ),
    ]


def of_the_dyke():
    if not DYKE.exists():
        print(f"Skipped the dyke, whose finished study should have left {DYKE}.")
        return []
    return in_a_browser(DYKE, "The dyke study")


def main():
    method = (
        "One study of five inputs, two of them dependent, with one event. Drawing covers every "
        "figure as PNG and PDF, and the page. Headless Chromium opens it with no network, and "
        "prints it. The dyke's is the report of config/config.yaml, with its three studies."
    )
    common.record("report", "The report", method, [*measure(4), *measure(100), *of_the_dyke()])


if __name__ == "__main__":
    main()
