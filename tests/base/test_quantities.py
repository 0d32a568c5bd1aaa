from fractions import Fraction

import pytest

from tiphys.base.quantities import is_quantity, parse_quantity


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("500m", Fraction(1, 2)),
        ("1.5Gi", 3 * 2**29),
        ("+.5k", 500),
        ("-2.", -2),
        ("1E", 10**18),
        ("1E3", 1000),
        ("12e-1", Fraction(6, 5)),
        ("3n", Fraction(3, 10**9)),
        ("Mi", 0),
    ],
)
def test_a_quantity_has_an_exact_value(text, value):
    assert is_quantity(text)
    assert parse_quantity(text) == value


@pytest.mark.parametrize("text", ["", "1K", "1GB", "1 Gi", "1.2.3", "1e3Ki"])
def test_other_text_is_refused(text):
    assert not is_quantity(text)
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


def test_a_huge_exponent_is_not_worked_out():
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity("1e999999999")
