import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fairness.model.priced import Membership, PricedAmounts

KNOTS = np.array([0.0, 1.0, 1.5, 1.501, 4.0, 10.0])
AMOUNTS = np.linspace(-2, 12, 1401)


def moved(prices, amounts=AMOUNTS, typical=None):
    rule = PricedAmounts(None, (Membership(("sex",), 1, None),), np.array([0 * KNOTS, prices]), False, KNOTS, typical)
    return rule.answers(amounts, [np.ones((len(amounts), 1))])


def test_with_no_prices_no_amount_changes():
    assert np.allclose(moved(0 * KNOTS), AMOUNTS, atol=1e-8)


def test_a_price_that_rises_evenly_shifts_all_amounts_alike_but_none_out_past_the_knots():
    expected = np.maximum(AMOUNTS - 0.5, np.minimum(AMOUNTS, 0))
    assert np.allclose(moved(KNOTS), expected, atol=1e-8)


def test_with_a_typical_amount_the_same_price_scales_them():
    assert np.allclose(moved(KNOTS, typical=5.0), np.minimum(0.9 * AMOUNTS, AMOUNTS), atol=1e-8)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats(-20, 20), min_size=len(KNOTS), max_size=len(KNOTS)), st.sampled_from([None, 3.0]))
def test_any_prices_keep_the_order_in_any_batch(prices, typical):
    amounts = moved(np.array(prices), typical=typical)
    assert (np.diff(amounts) >= -1e-8).all()
    assert all(moved(np.array(prices), AMOUNTS[[at]], typical) == amounts[at] for at in (0, 333, 1000))
