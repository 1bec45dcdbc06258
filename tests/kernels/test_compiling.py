import os
import subprocess
import sys

SOURCE = """
from pdgm.kernels.compiling import kernel, step
__name__ = "pdgm.kernels.toy"
import sys; sys.modules[__name__] = sys.modules["__main__"]

@step
def double(x):
    return 2 * x

@kernel(fastmath=True)
def total(x):
    return double(x) + 1

print(total(20))
"""


def run(script, **environment):
    environment = {**os.environ, "NUMBA_CACHE_DIR": "", "PYTHONPATH": os.getcwd(), **environment}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.stdout == "41\n", done.stderr
    return done.stderr


def test_says_once_that_it_compiles_and_then_loads_from_the_cache(tmp_path):
    script = tmp_path / "toy.py"
    script.write_text(SOURCE)
    assert run(script).count("compiling its toy loops") == 1
    assert run(script) == ""


def test_works_where_no_folder_can_be_written(tmp_path):
    script = tmp_path / "toy.py"
    script.write_text(SOURCE)
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too, as permissions do not
    assert "compiling" in run(script, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert not list(tmp_path.rglob("*.nbi"))
