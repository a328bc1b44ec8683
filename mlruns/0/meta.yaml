artifact_location: file:///tmp/wt-run/mlruns/0
creation_time: 1798575557370
experiment_id: '0'
last_update_time: 1798575557370
lifecycle_stage: active
name: Default
