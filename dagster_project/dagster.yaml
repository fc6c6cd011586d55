# The Dagster instance of one lhmst project. It names no path, so that the project folder can move.
# `lhmst ui` keeps this file current until you change or add a value.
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

run_launcher:
  module: dagster_project.run_launcher
  class: WarmRunLauncher

# Capturing each step's output costs two more processes. It goes to server.log instead.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# A run whose process died goes on from the step that it was in, with its options.
run_retries:
  enabled: true
  max_retries: 1
  retry_on_asset_or_op_failure: false

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 1
      success: 30
