"""Races `perfstream merge` against `perf inject`, both from a directory into /dev/null."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scenarios import CPUS, GETPPID


def run_once(command: tuple[str, ...]) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6


def race(title: str, recording: str, arguments: argparse.Namespace) -> None:
    ours = (str(arguments.build / "perfstream"), "merge", recording, "-o", "-")
    theirs = (arguments.perf, "inject", "-i", recording, "-o", "-")
    runs = [(*run_once(ours), *run_once(theirs)) for _ in range(arguments.runs)]
    our_time, our_memory, their_time, their_memory = (
        float(statistics.median(column)) for column in zip(*runs)
    )
    print(
        f"{title:<28}{our_time:8.2f}{our_memory:8.0f}{their_time:12.2f}{their_memory:8.0f}"
        f"{their_time / our_time:10.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", type=int, nargs="*", default=[4, 40], help="of samples")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--perf", default="perf", help="the rival")
    parser.add_argument("--runs", type=int, default=3, help="of each on each recording")
    arguments = parser.parse_args()
    ours = (str(arguments.build / "perfstream"), "record")
    # Not with -z: perf inject passes compressed records on, unread and unsorted.
    recorders = {
        "ours": ours,
        "perf's": (arguments.perf, "record", "--no-bpf-event", "-m16M"),
    }
    print(f"{'recording':<28}{'merge s':>8}{'MB':>8}{'inject s':>12}{'MB':>8}{'speed-up':>10}")
    for millions in arguments.millions:
        job = (
            str(arguments.build / "jobs/calls"),
            str(millions * 10**6 // CPUS),
            f"-t{CPUS}",
            "-p",
        )
        for name, recorder in recorders.items():
            with tempfile.TemporaryDirectory(prefix="perfstream-bench-") as work:
                options = ("-B", "-N", "--threads=core", "-o", f"{work}/recording", *GETPPID)
                run_once((*recorder, *options, *job))
                race(f"{millions} M samples, {name}", f"{work}/recording", arguments)


if __name__ == "__main__":
    main()
