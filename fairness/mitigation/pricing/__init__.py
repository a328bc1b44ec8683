"""The frontier method for classes, bands and amounts: a price on each answer for each group. See docs/mitigation.md.

- `menus`: the answers, and what each is worth to each row.
- `statistics`: what a limit measures, and how an answer moves it.
- `inequalities`: the limits and the guards, in the solver's terms and on the true groups.
- `solver`: the prices that meet linear inequalities.
- `search`: prices whose rule meets them on the true groups, with a margin.
- `diagnosis`: what stands in the way, where no rule does.
- `proposals`: the entry points, for an audit and for an estimator.
"""

from fairness.mitigation.pricing.proposals import best_rule, propose_rules

__all__ = ["best_rule", "propose_rules"]
