"""Fitting on the development rows. Nothing here can see a test row.

- `development`: the rows, and cross-fitting on them.
- `candidates`: what a method returns, and `train_baseline`, which fits the model with no mitigation.
- `learners`, `building`, `orientation`: the user's estimator, for each kind of task, and our own learner of groups.
- `memorising`: whether a fitted model has seen these rows.
- `guards`: what makes a fair model a sensible one.
- `objectives`: what a model should be good at, and whether one is measurably better than another.
- `selection`: the order in which candidates are tested.
"""
