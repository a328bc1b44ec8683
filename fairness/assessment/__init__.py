"""From a model's outputs on a cohort to verdicts. Every entry point ends in `judge.judge`.

- `criteria`, `task`, `limits`: what a model is held to; `arguments` makes that of a caller's arguments.
  All arithmetic on a limit is in `limits`, over `bounds`.
- `evidence`: rows reduced to a mean and a sample size per group (`samples`). It is `decisions`, from `contingency`
  tables; `cut_offs`, for bands and ordered classes; or `amounts`.
- Amounts have `losses`, `mean_limits` and `calibration` (over `means`, on a `scale`), and `worst_cut_offs`.
- `findings`: a limit's value and bounds, with its strata and the groups that are left out.
- `missing`, `recounts`: what blanks and repeated rows could hide.
- `power`: the chance that a model will pass, and the rows that would settle a finding.
- `api` is `fairness.assess`; `streaming` is `evenhand assess`, which counts files in batches.
"""
