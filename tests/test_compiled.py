"""A kernel is compiled again when anything that it holds has changed, and only then."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import bayesridge as br
from bayesridge.ground import sources

PACKAGE = Path(br.__file__).parent
FILES = {
    "__init__.py": "",
    "constants.py": "STEP = 1\n",
    "unrelated.py": "",
    "part_kernel.py": """
from bayesridge.constants import STEP
from bayesridge.ground.compiled import inner
@inner
def part(x):
    return x + STEP
""",
    "whole_kernel.py": """
from bayesridge.ground.compiled import kernel
from bayesridge.part_kernel import part
@kernel
def whole(x):
    return part(x)
""",
}
RUN = "from bayesridge.whole_kernel import whole; print(whole(10), len(whole.stats.cache_hits))"


def test_an_edit_to_a_part_or_a_constant_in_another_file_reaches_the_kernel(tmp_path):
    copy = tmp_path / "bayesridge"
    shutil.copytree(PACKAGE / "ground", copy / "ground", ignore=shutil.ignore_patterns("__py*"))
    for name, text in FILES.items():
        (copy / name).write_text(text)

    def run(first=""):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-B", "-c", first + RUN]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert run() == ["11", "0"]
    (copy / "unrelated.py").write_text("STEP = 5\n")
    assert run() == ["11", "1"]
    (copy / "part_kernel.py").write_text(FILES["part_kernel.py"].replace("+", "-"))
    assert run() == ["9", "0"]
    # A process that read the old constant before the edit must not cache it as the new one's.
    pull = "open('bayesridge/constants.py', 'w').write('STEP = 2'); "
    assert run(f"import bayesridge.ground, bayesridge.constants; {pull}") == ["9", "0"]
    assert run() == ["8", "0"]


def test_every_file_that_compiles_is_among_the_sources():
    compiling = {path for path in PACKAGE.rglob("*.py") if b"ground.compiled" in path.read_bytes()}
    assert compiling and compiling <= set(sources.FILES)
