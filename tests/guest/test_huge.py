"""Every layout on 128 CPUs."""

from pathlib import Path

import pytest

from emulation import boot, calls_by_cpu
from support import SOURCE, info


@pytest.fixture(scope="module", autouse=True)
def results():
    yield from boot("-t4,16,2", f". {SOURCE}/tests/guest/common; layouts")


@pytest.mark.parametrize(
    "name, writers", [("cpu", 128), ("core", 64), ("l3", 4), ("numa", 4), ("compressed", 64)]
)
def test_layouts(name, writers):
    assert calls_by_cpu(name) == {cpu: 100 for cpu in range(128)}
    assert len(list(Path(name).glob("data.[0-9]*"))) == writers and info(name)["lost"] == 0
