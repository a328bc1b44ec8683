"""Show typed results to people. Nothing here computes a verdict.

- `pages`: `report_page`, the HTML report of an audit, a monitor run or an assessment. `summary` gathers what its
  `templates/` show, with `advice` for the next steps, `charts` for the pictures, `explanation` for drivers and
  subgroups, `alternatives` for what else was tried, and `card` for the model card.
- `terminal`: `audit_text` and `assessment_text`.
- `notebook`: `result_html`, `result_frame` and `result_figure`.
- `run_tables` and `trends`: a comparison of runs, as `comparison_text` and `comparison_page`.
- `law144`: `impact_tables` and `impact_csv`, in the layout of New York City's Local Law 144.
- `plots`: `save_plots`, the pictures that are logged to MLflow.
- `excerpts`, `recorded` and `svg`: what those share.
"""
