import numpy as np
import pytest
from experiments import write_table

import reid_audit


@pytest.mark.parametrize(("header", "options"), [("frame", {"tolerance": 0}), ("Place", {})])
def test_a_table_of_places_needs_no_other_column(tmp_path, header, options):
    descriptors = np.eye(30, dtype=np.float32)
    # The last three queries look like other places.
    for side, rows in {"query": np.r_[:27, 0:3], "database": np.r_[:30]}.items():
        np.save(tmp_path / f"{side}_descriptors.npy", descriptors[rows])
        write_table(tmp_path / f"{side}.csv", {header: np.arange(100, 130)})
    assert reid_audit.audit(tmp_path, **options).audited.metrics["recall@1"] == pytest.approx(0.9, abs=0.01)
