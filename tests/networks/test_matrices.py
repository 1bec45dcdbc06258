import numpy as np
import pandas as pd
import pytest

from pdgm import DAG, Network, Table


def test_a_matrix_of_slopes_gives_the_covariance_of_its_equations():
    slopes = pd.DataFrame([[0, 0, 0], [2, 0, -1], [0.5, 0, 0]], list("abc"), list("abc"), float)
    network = Network.from_adjacency(slopes)
    total = np.linalg.inv(np.eye(3) - slopes)
    np.testing.assert_allclose(network.query().cov, total.T @ total)
    pd.testing.assert_frame_equal(network.adjacency(weighted=True), slopes)
    assert DAG.from_adjacency(network.adjacency()) == network.dag


def test_a_table_has_no_slopes():
    with pytest.raises(ValueError, match="'rain'"):
        Network({"rain": Table(["no", "yes"], [0.8, 0.2])}).adjacency(weighted=True)
