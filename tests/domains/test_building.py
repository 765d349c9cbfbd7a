import pytest
from pytest import approx

from domains.errors import EhqError
from domains.exact.optima import flat_optimum, hierarchical_optimum
from tests.builtin_domains import builtin


def test_the_optima_match_the_reference_values():
    domain = builtin("building")
    flat = flat_optimum(domain.hierarchy, domain.table)
    hierarchical = hierarchical_optimum(domain.hierarchy, domain.table)
    assert len(domain.space) == 7290
    assert (flat.value, hierarchical.value) == approx((54.143055, 53.938861), abs=1e-6)
    states = [domain.space.index(s) for s in [(0, 4, 40), (1, 0, 24), (5, 4, 40), (9, 8, 80)]]
    assert flat.values[states] == approx([99, 73.620664, 46.206078, 31.531808], abs=1e-6)
    assert hierarchical.values[states] == approx([99, 73.619307, 45.178053, 31.040665], abs=1e-6)


def test_a_door_leads_to_the_facing_cell_and_outer_walls_are_solid():
    domain = builtin("building", floors=2, size=3)
    state = domain.space.state(domain.space.index((1, 0, 5)))
    assert domain.step(state, "east")[0] == (0.8, (1, 1, 3), -1)
    assert domain.step(state._replace(room=2), "east")[0] == (0.8, (1, 2, 5), -1)


@pytest.mark.parametrize(
    ("option", "value", "message"), [("size", 8, "must be odd"), ("floors", 0, "from 1 to 100")]
)
def test_a_bad_option_is_named(option, value, message):
    with pytest.raises(EhqError, match=message):
        builtin("building", **{option: value})
