"""A partition for each batch, keyed by its number in the project's log."""

import dagster as dg

from lhmst_platform.collection.batches import Batch, read_batches
from lhmst_platform.storage.store import Store

_NAME = "batch"

BY_BATCH = dg.DynamicPartitionsDefinition(name=_NAME)


def add_partitions(instance: dg.DagsterInstance, last_batch: int) -> None:
    """Add those that are missing, in order. The first exists before its batch does, so there is always one to pick."""
    instance.add_dynamic_partitions(_NAME, [str(number) for number in range(1, max(last_batch, 1) + 1)])


def remove_partition(instance: dg.DagsterInstance, batch: int) -> None:
    if instance.has_dynamic_partition(_NAME, str(batch)):
        instance.delete_dynamic_partition(_NAME, str(batch))


def selected_batches(context: dg.AssetExecutionContext, store: Store) -> list[Batch]:
    """The recorded batches among a run's partitions. A key that names no batch selects nothing."""
    keys = set(context.partition_keys)
    return [batch for batch in read_batches(store) if str(batch.number) in keys]
