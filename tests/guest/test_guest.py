"""What `cases` recorded in the emulated server: 4 nodes of 4 cores with 2 threads each."""

import collections
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BUILD, PERF, SOURCE, assert_merges_faithfully, info, perf, run, script


@pytest.fixture(scope="module", autouse=True)
def results():
    """One boot for all tests, which then run in the folder of its results."""
    with tempfile.TemporaryDirectory(prefix="perfstream-guest-") as folder:
        os.chdir(folder)
        os.environ.update(
            HOME=folder,
            PATH=f"{BUILD}:{BUILD}/jobs:{os.environ['PATH']}:/usr/sbin:/sbin",
            XDG_CACHE_HOME=str(BUILD / "cache"),
        )
        subprocess.run([SOURCE / "tools/guest", "-s900", SOURCE / "tests/guest/cases"], check=True)
        yield
        os.chdir("/")


def log(name, status=0):
    text = Path(f"{name}.log").read_text()
    assert text.endswith(f"status {status}\n"), text
    return text


def calls_by_cpu(name):
    log(name)
    return collections.Counter(
        int(cpu.strip("[]")) for comm, cpu in script("comm,cpu", path=name) if comm == "calls"
    )


@pytest.mark.parametrize(
    "name, writers", [("cpu", 32), ("core", 16), ("package", 4), ("numa", 4), ("compressed", 16)]
)
def test_layouts(name, writers):
    assert calls_by_cpu(name) == {cpu: 100 for cpu in range(32)}
    assert len(list(Path(name).glob("data.[0-9]*"))) == writers and info(name)["lost"] == 0


@pytest.mark.parametrize("name, writers", [("cpuset-core", 2), ("cpuset-numa", 4)])
def test_writers_stay_inside_a_cpuset(name, writers):
    assert calls_by_cpu(name) == {cpu: 800 for cpu in range(8, 12)}
    affinities = [writer["affinity"] for writer in info(name)["writers"]]
    assert len(affinities) == writers and set(affinities) <= {"8-9", "10-11", "8-11"}


@pytest.mark.parametrize("name", ["cpu", "compressed", "perf-0", "perf-1"])
def test_merge(name):
    log(name)
    assert_merges_faithfully(name)
    assert len(script("cpu", path="merged")) >= 3200


def test_module_symbols_on_the_machine():
    log("modules")
    assert re.search(r"p9_client_rpc \(.*9pnet", Path("modules.txt").read_text())
    assert "9pnet" in run(PERF, "buildid-list", "-f", "-i", "modules").stdout


def test_module_symbols_from_a_bundle():
    log("bundled-modules")
    text = perf(
        "script", "-F", "ip,sym", "--symfs", "bundled-modules/bundle", path="bundled-modules"
    )
    assert "p9_client_rpc" in text and "do_syscall_64" in text


def test_module_symbols_from_the_copy_of_the_kernel():
    log("kcore-modules")
    text = perf("script", "-F", "ip,sym", path="kcore-modules")
    assert "p9_client_rpc" in text and "do_syscall_64" in text
    assert (
        "kcore_dir/kcore for kernel"
        in run(PERF, "report", "-f", "-v", "--stdio", "-i", "kcore-modules").stderr
    )


def copied_code(name, address, size):
    kcore = Path(name, "kcore_dir/kcore")
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", kcore).stdout)
    for offset, start, length in ([int(word, 16) for word in segment] for segment in segments):
        if start <= address < start + length:
            return kcore.read_bytes()[offset + address - start :][:size]
    return None


def test_patches_by_any_task_start_from_the_copied_code():
    log("poke")
    text = perf("script", "--show-text-poke-events", path="poke")
    pokes = re.findall(r"TEXT_POKE (\w+) .*old len \d+.*\n +Old bytes: ([0-9a-f ]+)\n", text)
    first = dict(reversed(pokes))
    assert len(first) > 10
    for address, old in first.items():
        assert copied_code("poke", int(address, 16), len(old.split())) == bytes.fromhex(old)


def test_hidden_addresses():
    assert "kernel.kptr_restrict is 2" in log("hidden") and info("hidden")["samples"] == 100
    assert "kptr_restrict" in log("hidden-kcore", 125) and not os.path.exists("hidden-kcore")


def test_cgroups_of_version_1():
    log("cgroup-v1")
    report = perf("report", "--stdio", "-n", "-s", "cgroup", path="cgroup-v1")
    assert {("30", "/old"), ("70", "/new")} <= set(re.findall(r"% +(\d+) +(/\S*)", report))


def test_off_cpu():
    measured = int(re.search(r"(?m)^(\d+)$", log("off-cpu"))[1])
    longest = max(int(words[0]) for words in script("period", path="off-cpu"))
    assert longest == pytest.approx(measured, rel=0.1)
