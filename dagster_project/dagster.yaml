# The Dagster instance of one lhmst project. It names no path, so that the project folder can move.
telemetry:
  enabled: false
nux:
  enabled: false

# One run uses every core, and a second would only wait for the project's lock.
concurrency:
  runs:
    max_concurrent_runs: 1
run_queue:
  dequeue_interval_seconds: 1

retention:
  sensor:
    purge_after_days:
      skipped: 1
