"""Show typed results to people. Nothing here computes a verdict.

What is shown is built once, as plain data:

- `tables`, `shipping` and `comparison` build tables of the types in `cells`; `charts` and `comparison` build charts.
- `summary` and `explanation` word the verdict, the next steps and the drivers. `excerpts` selects what fits.
- `card` is the model card, `examiner` the table against reference groups, and `law144` those of New York City's Local
  Law 144. `csv_text` writes the last two for a spreadsheet.

Each medium renders it:

- `terminal`: `assessment_text`, `audit_text`, `notes_text` and `comparison_text`.
- `pages`: `report_page` and `comparison_page`, from `templates/`.
- `notebook`: `result_html`, `result_frame` and `result_figure`.
- `figures`: a chart as SVG, as a matplotlib figure or as PNG. No other module loads matplotlib.
"""
