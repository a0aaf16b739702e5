"""Numbers to fixed point, against Python's exact fractions."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dfe.data import InputSource
from tests.host.data.test_beats import frames_of, packed, reading, seeded, stream


def check(numbers, whole_bits, fraction_bits, signed):
    bits, name = whole_bits + fraction_bits, f"{'q' if signed else 'uq'}{whole_bits}.{fraction_bits}"
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    codes = [min(max(round(Fraction(number) * 2**fraction_bits), low), high) for number in numbers]
    source = InputSource.of(stream(bits), numbers, reading=reading({"data": name}))
    assert frames_of(source) == [b"".join(packed([code], [bits], bits // 8) for code in codes)]


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize(("whole_bits", "fraction_bits"), [(1, 15), (8, 0), (20, 12), (1, 63)])
def test_a_tie_goes_to_the_even_code_and_the_ends_saturate(whole_bits, fraction_bits, signed):
    end, half = 2.0 ** (whole_bits - signed), 2.0 ** -(fraction_bits + 1)
    near = [point + halves * half for point in (-end, 0, end) for halves in range(-5, 6)]
    check(near, whole_bits, fraction_bits, signed)


@seeded
@given(st.lists(st.integers(-(2**65), 2**65), min_size=1, max_size=4), st.integers(0, 8), st.booleans())
def test_integers_keep_the_bits_that_a_float_would_lose(numbers, fraction_bits, signed):
    check([2**53 + 1, *numbers], 64 - fraction_bits, fraction_bits, signed)
