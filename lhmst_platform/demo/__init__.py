"""Generated imagery with known answers, for `lhmst demo`, the tests and the benchmarks."""
