"""Importing this module gives every Dask DataFrame the accessor `.gm`.

The methods are those of a pandas frame, and return the same results. Each reads only the columns
that it needs, in a few passes, on Dask's threads or on the cluster of the current client.

>>> import dask.dataframe as dd
>>> import pdgm.dask
>>> ddf = dd.from_pandas(pdgm.datasets.crop().sample(2000, rng=1), npartitions=4)
>>> ddf.gm.ci_test("N", "W", given="V").independent()
True
"""

from pdgm.accessor import Accessor, snapshot
from pdgm.errors import PdgmImportError

try:
    import dask.dataframe as dd
    from dask.dataframe.extensions import register_dataframe_accessor
except ImportError as error:
    raise PdgmImportError(
        "pdgm.dask needs Dask. Install it with: pip install 'dask[dataframe]'"
    ) from error

from pdgm.sources.partitions import PartitionSource

snapshot.register(dd.DataFrame, PartitionSource)


@register_dataframe_accessor("gm")
class DaskAccessor(Accessor):
    """The methods of `df.gm`, for a Dask DataFrame."""

    def _fresh(self) -> PartitionSource:
        return PartitionSource(self._table)
