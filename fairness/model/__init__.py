"""A fitted model. Logged models carry this package, so it imports nothing of training or assessment.

- `served`: `Model`, which takes raw columns and answers in the user's labels.
- `inputs`, `rules`, `scorer`: what a rule sees, the kinds of rule, and the frontier method's probabilities.
- `raw`, `original`, `adapters`: a team's own pipeline, fitted model or score. `draws`: decisions by chance.
- `reduced`: a rule that does without some features. `reference`: what reasons compare a row with.
- `store`: its files. `threads`: one thread per fit.
"""
