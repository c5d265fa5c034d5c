"""Files past a limit are refused by a process that has 1.5 GB and 20 s of CPU. `make drill` runs them."""

import resource
import subprocess
import zipfile

import pytest
from support.project import QUALGATE

pytestmark = pytest.mark.drill

ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


def text(make):
    return lambda path: path.write_text(make())


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def packed(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book, book.open("xl/s.xml", "w") as sheet:
        for _ in range(1100):
            sheet.write(b" " * 2**20)


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1500 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


CASES = {
    "settings, size": ("qualgate.yaml", sparse(3 * 2**20)),
    "settings, depth": ("qualgate.yaml", text(lambda: "a: " + "[" * 100_000)),
    "settings, aliases": ("qualgate.yaml", text(lambda: ALIASES)),
    "size": ("set.csv", sparse(5 * 2**30)),
    "items": ("set.csv", text(lambda: "question\n" + "why\n" * 40_000_000)),
    "JSON items": ("set.jsonl", text(lambda: '{"q":"a"}\n' * 15_000_000)),
    "JSON list": ("set.json", text(lambda: "[" + '{"q":"a"},' * 15_000_000 + "{}]")),
    "columns": ("set.csv", text(lambda: "question," + ",".join(f"c{n}" for n in range(100_000)) + "\nwhy\n")),
    "cell": ("set.csv", text(lambda: "question\n" + "x" * 50_000_000)),
    "turns": ("set.jsonl", text(lambda: '{"turns": [' + '"a",' * 100_000 + '"a"]}')),
    "depth": ("set.json", text(lambda: "[" * 1_000_000)),
    "unpacked": ("set.xlsx", packed),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_under_a_cap(local, case):
    name, write = CASES[case]
    local.suite["golden"] = name
    local.save(), write(local.folder / name)
    ended = subprocess.run([*QUALGATE, "apply"], preexec_fn=capped, capture_output=True, text=True, timeout=120)
    (local.folder / name).unlink()
    assert (ended.returncode, "limit" in ended.stderr or "nested too deeply" in ended.stderr) == (2, True), (
        ended.stderr[:300]
    )
