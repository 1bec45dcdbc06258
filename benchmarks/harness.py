"""Time pdgm beside its peers in one run, and print the figures as Markdown.

A benchmark runs from the project's root in an environment that holds the Python peers, as in
`python -m benchmarks.tests`. RSCRIPT names an Rscript that has bnlearn and jsonlite.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path


def best(call, repeat=7, budget=3.0):
    """Give the least time of `repeat` calls, or of as many as start within `budget` seconds."""
    times = []
    while len(times) < repeat and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def run_r(code, rscript="RSCRIPT", **frames):
    """Run R code, with each frame as a data.frame, and read the JSON that it prints last.

    Text and category columns arrive as factors, and numbers as doubles. `best(function)` and
    `reply(value)` are defined. `rscript` is the environment variable that names the program.
    """
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            "best <- function(f, repeat_=5, budget=3) { t <- c()",
            "  while (length(t) < repeat_ && sum(t) < budget) { s <- Sys.time(); f()",
            "    t <- c(t, as.numeric(Sys.time() - s, units='secs')) }; min(t) }",
            "reply <- function(v)",
            "  cat('\\n', jsonlite::toJSON(v, auto_unbox=TRUE, digits=NA), '\\n')",
        ]
        for name, frame in frames.items():
            path = Path(folder, f"{name}.csv")
            frame.to_csv(path, index=False, na_rep="<gap>")
            kinds = ",".join("'numeric'" if t.kind in "fiu" else "'factor'" for t in frame.dtypes)
            lines.append(
                f"{name} <- read.csv({json.dumps(str(path))}, colClasses=c({kinds}), "
                "check.names=FALSE, na.strings='<gap>')"
            )
        script = Path(folder, "run.R")
        script.write_text("\n".join([*lines, code]))
        command = [os.environ.get(rscript, "Rscript"), str(script)]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(printed.strip().splitlines()[-1])


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def report(work, ours, peers, target):
    """Print one row: the work, pdgm's time, each peer's, the lead over the fastest, the target."""
    ranked = sorted(peers.items(), key=lambda item: item[1])
    others = ", ".join(f"{name} {duration(seconds)}" for name, seconds in ranked)
    lead = f"{ranked[0][1] / ours:.1f}x" if ranked else ""
    print(f"| {work} | {duration(ours)} | {others} | {lead} | {target} |", flush=True)
