import os
import subprocess
import sys
from pathlib import Path

import pdgm


def test_the_tour_prints_three_results_and_draws_two(tmp_path):
    env = os.environ | {
        "PYTHONIOENCODING": "ascii",
        "PYTHONPATH": str(Path(pdgm.__file__).parents[1]),
    }
    command = [sys.executable, "-m", "pdgm"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert printed.count(">>> df.gm.") == 3
    pictures = sorted((tmp_path / "pdgm-tour").iterdir())
    assert [path.name for path in pictures] == ["graph.svg", "network.svg"]
    assert all("<svg" in path.read_text(encoding="utf-8") for path in pictures)
