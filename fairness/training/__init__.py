"""Development rows, learners, objectives, and the choice among candidates."""
