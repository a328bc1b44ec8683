"""Fitting on the development rows. Nothing here can see a test row.

- `development`: the rows, cross-fitting on them, the baseline, and what a method returns.
- `learners`: the user's estimator, for each kind of task, and our own learner of groups.
- `leakage`: whether a fitted model, or a fitted part of a learner, has seen these rows.
- `guards`: what makes a fair model a sensible one.
- `objectives`: what a model should be good at, and whether one is measurably better than another.
- `selection`: the order in which candidates are tested.
"""
