"""Fit and search on Parquet files through Dask, beside the time that Dask needs to read them.

python -m benchmarks.dask_files FOLDER MILLIONS_OF_ROWS [...]

A million rows take 170 MB of disk. The files are deleted afterwards. Each figure comes from a
process of its own, so that its peak memory is its own too.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import pdgm.dask  # noqa: F401
from benchmarks.harness import best, duration

COLUMNS = [f"x{k}" for k in range(20)]
DAG = {child: COLUMNS[max(k - 2, 0) : k] for k, child in enumerate(COLUMNS)}
FILE_ROWS = 500_000
WORK = {
    "read": lambda ddf: ddf.map_partitions(lambda part: len(part), meta=(None, int)).compute(),
    "fit_gbn": lambda ddf: ddf.gm.fit_gbn(DAG),
    "learn_dag": lambda ddf: ddf.gm.learn_dag(),
}


def write(folder, rows):
    for k in range(rows // FILE_ROWS):
        x = np.random.default_rng(k).standard_normal((len(COLUMNS), FILE_ROWS))
        for j in range(2, len(x)):
            x[j] += 0.5 * x[j - 1] - 0.3 * x[j - 2]
        frame = pd.DataFrame(x.T, columns=COLUMNS)
        frame.to_parquet(Path(folder, f"{k:04}.parquet"), use_dictionary=False)


def measure(folder, work):
    WORK[work](dd.read_parquet(Path(folder, "0000.parquet")))  # imports and compiled code
    seconds = best(lambda: WORK[work](dd.read_parquet(folder)), repeat=3, budget=30)
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10]))


def main(parent, *millions):
    for rows in (int(m) * 10**6 for m in millions):
        if shutil.disk_usage(parent).free < 200 * rows:
            sys.exit(f"{parent} has no room for {rows:,} rows.")
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            write(folder, rows)
            os.sync()  # or the first work would share the disk with the writing
            found = {}
            for work in WORK:
                command = [sys.executable, "-m", __spec__.name, folder, work]
                seconds, peak = found[work] = json.loads(subprocess.check_output(command))
                ratio = seconds / found["read"][0]
                print(f"| {rows:,} | {work} | {duration(seconds)} | {ratio:.2f} | {peak:.0f} MiB |")


if __name__ == "__main__":
    (measure if sys.argv[2] in WORK else main)(*sys.argv[1:])
