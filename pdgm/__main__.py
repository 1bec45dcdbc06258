"""`python -m pdgm [FOLDER]`: a tour of the three calls, which prints results and draws them."""

import argparse
import io
import sys
from pathlib import Path

from pdgm import datasets
from pdgm.accessor import gm


def tour(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    df = datasets.crop().sample(1000, rng=1)
    dag = "G -> V; E -> V; V -> N; V -> W; N -> C; W -> C"
    print("1,000 plants, simulated from a textbook network. Genes G and environment E set a")
    print("plant's size V. That sets its seeds' number N and weight W, which make the crop C.")
    print(f"\n{df.head(3).round(1)}")

    print("\n1. Given the plant's size V, is the number of seeds N related to their weight W?\n")
    print(f'>>> df.gm.ci_test("N", "W", given="V")\n{gm(df).ci_test("N", "W", given="V")}')

    graph = gm(df).independence_graph()
    print("\n2. Which pairs stay dependent, given all the other columns?\n")
    print(f">>> df.gm.independence_graph()\n{graph}")
    print("\nN and W are joined here because C is now given too: of two plants with the same")
    print("crop, the one with more seeds has lighter ones. V joins G and E in the same way.")

    network = gm(df).fit_gbn(dag)
    print("\n3. How strong is each arrow of a DAG?\n")
    print(f'>>> df.gm.fit_gbn("{dag}").summary()\n{network.summary()}')

    graph.draw(folder / "graph.svg")
    network.draw(folder / "network.svg")
    print(f"\nThe pictures are {folder / 'graph.svg'} and {folder / 'network.svg'}.")
    print("On a table of your own, start with df.gm.audit() and df.gm.drivers(column).")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m pdgm", description="A tour of pdgm's three calls.")
    parser.add_argument("folder", nargs="?", type=Path, default="pdgm-tour", help="for pictures")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console can show ⫫
    tour(parser.parse_args().folder)
