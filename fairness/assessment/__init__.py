"""From a model's outputs to verdicts. Every entry point ends in `engine.assess_observations`.

- `observations`, `criteria`, `task`: what the engine takes: the rows, the limits, and the kind of task.
- `evidence`: rows reduced to a mean and a sample size per group (`counts`), and to `figures`. It is `decisions`,
  from `cells` and `rates`, or `losses`.
- `intervals`, `contrasts`, `verdicts`: confidence bounds, the comparisons of groups, and the verdict on each limit.
- `blanks`, `ungrouped`, `left_out`: what missing values and unjudged groups could hide.
- `recounts`: a pass must also hold when doubtful repeats are counted the other way.
- `strata`: the raw gap and each stratum's, beside an adjusted one.
- `forecast`: the chance that a model will pass, before the test rows are read.
- `wording`, `notes`: findings, and what to know of the rows, as sentences.
- `api` is `fairness.assess`; `files` is `evenhand assess`, which counts files in batches.
"""
