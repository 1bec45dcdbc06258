"""`pdgm.load`."""

import os

from pdgm.networks import files
from pdgm.networks.network import Network


def load(path: str | os.PathLike[str]) -> Network:
    """Read a network from a .json, .bif or .xmlbif file, each of which may also end in .gz.

    JSON gives back what `Network.save` was given, to the last bit. Names and levels from BIF and
    XMLBIF are text, in the file's order.

    >>> import pathlib, tempfile, pdgm
    >>> net = pdgm.Network({"rain": pdgm.Table(["no", "yes"], [0.8, 0.2])})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     net.save(pathlib.Path(folder, "rain.bif"))
    ...     pdgm.load(pathlib.Path(folder, "rain.bif")).levels
    {'rain': ('no', 'yes')}
    """
    return files.read(path, Network)
