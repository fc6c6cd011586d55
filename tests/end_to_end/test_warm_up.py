import os
import subprocess
import sys

import pytest

WARM_UP = """
from lhmst_platform import warm_up
from lhmst_platform.features.project_vocabulary import FeatureSettings, vocabulary_of
assert not warm_up.is_cached(warm_up.walks.medoid)
warm_up.compile_trees()
warm_up.compile_verification(vocabulary_of(None, FeatureSettings()))
assert warm_up.is_cached(warm_up.walks.medoid)
"""
SYNC = "import sys, lhmst_platform; lhmst_platform.Project(sys.argv[1], workers=1).sync(sys.argv[2])"
SLOW_MODULES = {"walks", "correspondences", "spatial_verification", "homography"}


@pytest.mark.slow
def test_the_warm_up_compiles_the_slow_kernels_as_a_sync_calls_them(original, tmp_path):
    def compiled_by(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        subprocess.run([sys.executable, "-c", *arguments], env=environment, check=True)
        return {path.name for path in tmp_path.rglob("*.nbc") if path.name.partition(".")[0] in SLOW_MODULES}

    ahead = compiled_by(WARM_UP)
    assert {name.partition(".")[0] for name in ahead} == SLOW_MODULES
    assert compiled_by(SYNC, tmp_path / "project", original / "photos") == ahead
