"""Say what stands in the way where no priced rule is likely to meet the limits."""

from collections.abc import Sequence

import numpy as np

from fairness.assessment.power import LEAST_GROWTH, excesses, growth_to_show
from fairness.data.arrays import Array
from fairness.mitigation.frontier.margins import Margin
from fairness.mitigation.pricing.inequalities import Block
from fairness.mitigation.pricing.menus import Menu
from fairness.mitigation.pricing.search import PriceSearch
from fairness.results.assessment import Reason
from fairness.results.audit import MethodDetails
from fairness.results.reasons import reason
from fairness.training.guards import guards_in_the_way
from fairness.training.selection import is_useful

TRIAL_SHARES = (-0.5, 0.1, 0.4)


def diagnose(
    menu: Menu, blocks: Sequence[Block], margin: Margin, tried: Sequence[Array]
) -> tuple[list[Reason], MethodDetails]:
    """Return why none of the rules whose outputs were `tried`, from the safest on, is assured."""
    development, plain, criteria = menu.development, menu.baseline.outputs, menu.baseline.criteria
    skill, details = development.skill_score(plain), MethodDetails(assured=False)
    requirements = dict(zip(criteria.limits, dict.fromkeys(criteria.requirements), strict=True))
    steered = [block for block in blocks if block.limit]
    limits = [block.limit for block in steered if block.limit]
    objective, labels = development.objective, development.labels
    constant = objective.score(labels, np.full(len(labels), objective.best_constant(labels)).astype(plain.dtype))
    beside = {"metric": objective.metric, "constant": constant}

    def meets(outputs: Array, wanted: Sequence[Block]) -> bool:
        beyond = excesses(development.evidence(outputs), [block.limit for block in wanted if block.limit])
        return max(beyond, default=0) <= 0 and is_useful(development, plain, outputs)

    def unguarded(wanted: Sequence[Block]) -> Array | None:
        """The outputs of a useful rule that meets these limits, if there is one."""
        if meets(plain, wanted):
            return plain
        found = PriceSearch(menu, wanted).rules(TRIAL_SHARES)
        return next((each.outputs for each in found if meets(each.outputs, wanted)), None)

    if not skill.is_useful(development.costs(plain)):
        return [reason("no_skill", **beside)], details
    within = next((each for each in tried if meets(each, steered) and not development.broken_guards(plain, each)), None)
    if within is None and (within := unguarded(steered)) is not None:
        if broken := development.broken_guards(plain, within):
            return [guards_in_the_way(broken)], details
        if development.sensitive_use == "training":
            return [reason("no_ordinary_model")], details
    if within is not None:
        if unmeasured := [item for limit, item in requirements.items() if limit not in limits]:
            return [reason("unmeasured", requirement=item) for item in unmeasured], details
        if not (found := growth_to_show(development.evidence(within), limits, development.sizes_to_judge)):
            return [reason("narrow_room")], details
        growth, limit, code = found
        need = margin.rows_needed(development.groupings[limit.by], code, max(growth, LEAST_GROWTH))
        rows = {"group": need.group, "rows": need.group_rows, "now": need.group_rows_now}
        return [reason("too_few_rows", requirement=requirements[limit], **rows)], details.but(rows_needed=need)
    culprits = steered
    for block in steered:
        if (rest := [other for other in culprits if other is not block]) and unguarded(rest) is None:
            culprits = rest
    named = [requirements[block.limit] for block in culprits if block.limit]
    cause = reason("conflict" if len(named) > 1 else "out_of_reach", requirements=named, **beside)
    return [cause], details.but(out_of_reach=named)
