"""Stacks as `perfstream report` folds them, and as perf sees them."""

import collections
import os
import re

from support import OUT, perf, run


def report(*arguments, **options):
    return run("perfstream", "report", *arguments, **options)


def folded(*arguments, **options):
    """The count for each tuple of frames."""
    lines = report("--folded", *arguments, **options).stdout.splitlines()
    pairs = [line.rpartition(" ") for line in lines]
    assert len({stack for stack, _, _ in pairs}) == len(pairs)
    return collections.Counter({tuple(stack.split(";")): int(count) for stack, _, count in pairs})


def leaves(*arguments, **options):
    found = collections.Counter()
    for stack, count in folded(*arguments, **options).items():
        found[stack[-1]] += count
    return found


def name_of_frame(line):
    symbol, binary = re.fullmatch(r"\s*[0-9a-f]+ (.*) \((.*)\)", line).groups()
    if symbol != "[unknown]":
        return symbol
    binary = binary.replace("kernel.kallsyms", "kernel")
    return binary if binary.startswith("[") else f"[{os.path.basename(binary)}]"


def script_with_stacks(path):
    """New versions demangle with parameters, so that is done here. Old ones mark a cut stack."""
    fields = ("-F", "comm,ip,sym,dso", "--no-inline", "--no-demangle", "--max-stack=1024")
    text = perf("script", *fields, path=path)
    text = re.sub(r"\tffffffffffffffff \[unknown\].*\n", "", text)
    return run("c++filt", "--no-params", "--no-verbose", input=text).stdout


def folded_by_perf(path=OUT):
    found = collections.Counter()
    for block in script_with_stacks(path).strip("\n").split("\n\n"):
        comm, *frames = block.strip("\n").split("\n")
        found[(comm.strip(), *map(name_of_frame, reversed(frames)))] += 1
    return found
