"""Between Arrow columns and numpy arrays."""

import numpy as np
import pyarrow as pa


def column(rows: pa.Table, name: str) -> np.ndarray:
    """A writable copy of a column without nulls; a fixed-size list gives one row of values for each row.

    numba compiles a kernel once more for read-only arrays, which Arrow's own views are.
    """
    values = rows[name].combine_chunks()
    if pa.types.is_fixed_size_list(values.type):
        return np.array(values.flatten()).reshape(len(values), values.type.list_size)
    return np.array(values)


def table_of(schema: pa.Schema, **columns: object) -> pa.Table:
    """Rows from arrays or lists. An array of two or more dimensions fills a fixed-size list column."""
    arrays = []
    for field in schema:
        values = columns[field.name]
        if pa.types.is_fixed_size_list(field.type) and isinstance(values, np.ndarray):
            flat = pa.array(values.reshape(-1), field.type.value_type)
            values = pa.FixedSizeListArray.from_arrays(flat, type=field.type)
        arrays.append(values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, field.type))
    return pa.Table.from_arrays(arrays, schema=schema)
