"""`evenhand assess`: a file of predictions that another system made, counted in batches.

`request` checks what was asked, `tally` and `histogram` count the rows, `assessing.assess_file` hands the counts to the
engine, and `scores` adds AUC and calibration. `repeats` finds copied rows and files.
"""
