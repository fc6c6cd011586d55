import os
import subprocess
import sys

import pytest

REHEARSE = """
from lhmst_platform import rehearsal
from lhmst_platform.vision.vocabulary import FeatureSettings, vocabulary_of
assert not rehearsal.is_cached(rehearsal.walks.medoid)
rehearsal.rehearse_trees()
rehearsal.rehearse_verification(vocabulary_of(None, FeatureSettings()))
assert rehearsal.is_cached(rehearsal.walks.medoid)
"""
SYNC = """
import sys
from lhmst_platform import Project
from lhmst_platform.matching import alignment, correspondences, evidence, geometry
from lhmst_platform.trees import walks
Project(sys.argv[1], workers=1).sync(sys.argv[2])
kernels = walks.grow, walks.medoid, correspondences._nearest, alignment._list_matches, geometry._search
print({(len(k.stats.cache_hits), len(k.stats.cache_misses)) for k in (*kernels, evidence._weigh_in_image)})
"""


@pytest.mark.slow
def test_a_sync_needs_just_the_kernels_that_were_rehearsed(original, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    subprocess.run([sys.executable, "-c", REHEARSE], env=environment, check=True)
    command = [sys.executable, "-c", SYNC, tmp_path / "project", original / "photos"]
    assert subprocess.check_output(command, env=environment, text=True) == "{(1, 0)}\n"
