"""What a later batch may take over from an earlier one. These tests need no framework."""

import weakref

import numpy as np
import pytest

from corun._borrow import Compiled
from corun._variant import Variant, kept_variant


@pytest.fixture
def variant_for():
    compiled = Compiled(None, None, {})

    def find(values, places, names=()):
        return kept_variant(compiled, values, places, names, lambda: Variant(compiled, "k", values))

    return find


def test_a_variant_is_kept_for_the_same_types_places_and_names(variant_for):
    array = np.zeros(1)
    places = ["device", "", ""]
    first = variant_for([array, 1, None], places)
    assert variant_for([np.ones(2), 7, None], places) is first
    for number in (1.0, True, np.int32(1), None):
        assert variant_for([array, number, None], places) is not first
    assert variant_for([array, 1, None], ["host", "", ""]) is not first
    by_name = variant_for([array, 1, None], places, ["a", "b"])
    assert by_name is not first
    assert variant_for([array, 1, None], places, ["b", "a"]) is not by_name


@pytest.mark.parametrize(
    ("value", "place"),
    [(1j, ""), ((1, 2), ""), ("text", ""), (np.void(b"ab"), ""), (np.zeros(1), "host")],
)
def test_no_variant_is_kept_that_may_depend_on_a_value(variant_for, value, place):
    assert variant_for([1, value], ["", place]) is not variant_for([1, value], ["", place])


def test_a_kept_variant_lets_go_of_its_arrays(variant_for):
    array = np.zeros(1)
    alive = weakref.ref(array)
    kept = variant_for([array], ["device"])
    del array
    assert alive() is None
    assert variant_for([np.zeros(1)], ["device"]) is kept
