"""`evenhand assess`: a file of predictions that another system made, counted in batches.

`request` checks what was asked, `tally` counts the rows, `files.assess_file` judges the counts, and `scores` adds
AUC and calibration.
"""
