"""Learn how to call a team's own model as its own code does, and prove that on real rows.

`columns` says what it may take, `trials` finds which reading of them it accepts, `outputs` what its answers mean, and
`checks` stops an audit that would judge another model than the team's.
"""
