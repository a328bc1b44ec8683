"""The typed results. Each writes the JSON that docs/results.md describes, and reads that of earlier releases.

- `assessment`: `Assessment`, one model's decisions judged against limits, with its `Finding`s and `GroupFigures`.
- `audit`: `AuditResult`, with a `CandidateResult` per model; `data` and `validation` describe its rows.
- `explanation`: an audit's `GapDrivers` and `Subgroup`s.
- `comparison`, `promotion`, `monitor`: `Comparison`, `Promotion` and `MonitorResult`.
- `shipping`: what an audit's winner would change, which `shipping_wording` puts in sentences.
- `reasons`: every reason, as a code with its wording.
- `finding_wording`, `verdict_wording`, `note_wording`: assessments as sentences, in the shared words of `wording`.
- `screening_wording`: leaks and stand-ins among the features, as sentences.
- `terms`: the names of the two decisions and their rates. `notes`: which notes call for action.
- `metric_keys`: the names under which figures are logged to MLflow.
- `base`: what they all share.

Nothing here computes a figure. Pickles name a record by its module, so it stays in the one that it is in.
"""
