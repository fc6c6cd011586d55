import pytest

from benchmarks.snapshot import snapshot
from tests.end_to_end.support import built


@pytest.mark.slow
def test_the_resource_sends_the_work_to_a_scheduler(deployment, scheduler, start_worker, tmp_path):
    start_worker()
    deployment.add(0, 1)
    deployment.materialize(partition="1", scheduler=scheduler.scheduler_address)
    assert deployment.rows("SELECT workers, images_extracted FROM runs") == [(1, 8)]
    assert scheduler.scheduler.n_tasks > 0
    assert snapshot(deployment.project) == snapshot(built(tmp_path / "local", deployment.photos))
