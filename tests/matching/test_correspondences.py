import os
import subprocess
import sys

import llvmlite.binding
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from lhmst_platform.vision.correspondences import correspond
from lhmst_platform.vision.features import unpack

counts = st.lists(st.integers(0, 70), min_size=3, max_size=3).filter(sum)


@given(counts, counts, st.integers(0, 99))
def test_nearest_descriptors_equal_scipys(counts_a, counts_b, seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.integers(0, 256, (sum(counts), 32), np.uint8) for counts in (counts_a, counts_b))
    kinds_a, kinds_b = np.cumsum([0, *counts_a]), np.cumsum([0, *counts_b])
    found = correspond(a, kinds_a, b, kinds_b)
    for kind in range(3):
        rows, columns = slice(*kinds_a[kind : kind + 2]), slice(*kinds_b[kind : kind + 2])
        distances = cdist(unpack(a[rows]), unpack(b[columns]), "sqeuclidean")
        if not distances.size:
            assert not found.mutual[columns].any()
            continue
        nearest, ranked = distances.argmin(axis=0), np.sort(distances, axis=0)
        assert np.array_equal(found.nearest[columns], kinds_a[kind] + nearest)
        assert np.array_equal(found.distance[columns], ranked[0])
        assert np.array_equal(found.mutual[columns], distances.min(axis=1)[nearest] == ranked[0])
        assert len(ranked) < 2 or np.array_equal(found.second_distance[columns], ranked[1])


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx2"])
def test_the_same_holds_on_an_older_processor(tmp_path, features):
    if features not in llvmlite.binding.get_host_cpu_features().flatten():
        pytest.skip("this processor cannot run those instructions")
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "scipys"]
    done = subprocess.run(command, env=os.environ | generic, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
