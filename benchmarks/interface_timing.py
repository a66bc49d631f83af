"""How interfaces.py times a rule, a command or a call, and the rows that it gathers."""

import sys
import time
from collections import defaultdict

from common import processor_cost

found = defaultdict(dict)  # for each interface, its cost at each size


def note(what, size, seconds, megabytes=None):
    memory = f", {megabytes:,.0f} MB" if megabytes else ""
    found[what][size] = f"{seconds:.{1 if seconds >= 1 else 2}f} s{memory}"
    print(what, size, found[what][size], sep=" | ", file=sys.stderr)


def make(folder, targets):
    return processor_cost(folder, "snakemake", *targets.split(), "--cores", 1)


def rules(folder, size, targets):
    """Make each target in turn, and give its cost by the name of its rules."""
    costs = {}
    for name, target in targets.items():
        costs[name] = make(folder, target)
        note(f"Rule {name}", size, *costs[name])
    return costs


def command(folder, size, *arguments, called=None):
    cost = processor_cost(folder, "overbank", *arguments)
    note(f"`overbank {called or arguments[0]}`", size, *cost)


def call(name, size, function, *arguments, **keywords):
    start = time.process_time()
    result = function(*arguments, **keywords)
    note(f"`{name}`", size, time.process_time() - start)
    return result
