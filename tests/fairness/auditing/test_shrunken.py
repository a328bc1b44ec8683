import pytest

from fairness import audit
from tests.samples import graded, graded_settings


@pytest.mark.parametrize(
    ("required", "promotable"),
    [
        ({"constraint": "bounded_group_loss", "max_loss": 20_000}, True),
        ({"constraint": "mean_parity", "max_gap": 30}, False),
    ],
)
def test_shrinking_a_regressor_bars_promotion_only_where_it_helps_to_meet_the_limit(required, promotable):
    rows = graded().assign(points=lambda each: 1000 + 25 * each.skill)
    changes = {"model": {"score": "points"}, "require": [required | {"by": "sex"}], "mitigation": {"methods": []}}
    result = audit(rows, graded_settings("amounts", **changes))
    assert (result.verdict, result.promotable) == ("pass", promotable)
