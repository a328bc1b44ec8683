"""A fitted model: how raw columns become inputs, the rule that decides, and its stored form."""
