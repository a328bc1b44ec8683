"""Evenhand's Prefect tasks, a module per stage, and every side effect.

A flow of your own can call any of these; docs/operations.md has an example.

- `read`: `read_data`, `read_batch`, `read_columns`, `read_people`, `read_labels`
- `validate`: `validate_data`, `validate_batch`
- `train`: `split_data`, `check_storage`, `train_baseline`, `mitigate`, and `train_candidates`, which runs the last two
- `decide`: `choose_winner`, `compare_with_champion`
- `record`: `audit_run`, `record_audit`, `announce_audit`, `save_result`
- `repeat`: `find_unchanged`, `record_provenance`, `record_twins`, which keep an unattended loop from repeating itself
- `promote`: `promotion_lock`, `find_audit`, `judge_challenger`, `apply_ruling`, `restore_previous` and others
- `monitor`: `open_champion`, `assess_batch`, `weigh_batch`, `raise_alarm`, `record_batch` and others
- `predict`: `load_model`, `predict_file`

`stage` says what they have in common. They are built on `expectations` (Great Expectations), `tracking` (MLflow),
`orchestration` (Prefect, Dask, the cache) and `system`. `endpoint` serves the champion over HTTP.
"""

from tasks.system.environment import turn_off_telemetry

# Here, because it has to come before any module below imports Prefect, MLflow or Great Expectations.
turn_off_telemetry()
