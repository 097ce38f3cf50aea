import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnbody.config.settings import Settings
from pnbody.core.errors import InputError
from pnbody.core.keys import keys_of


def settings(**table):
    return Settings().updated(table, "here")


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        ("bodies", "1e6", 10**6),
        ("bodies", 1e6, 10**6),
        ("seed", str(2**62 + 1), 2**62 + 1),
        ("softening", "0", 0.0),
        ("softening", "2=0.4, 1=1.0", {1: 1.0, 2: 0.4}),
        ("softening", {"1": 1, "2": 0.4}, {1: 1.0, 2: 0.4}),
        ("units", "SI", "si"),
        ("t_end", "-2", -2.0),
    ],
)
def test_values_are_read_as_they_are_meant(name, value, meant):
    assert getattr(settings(**{name: value}), name) == meant


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"softning": 1}, 'here: unknown key "softning". Did you mean "softening"'),
        ({"gravity": "tre"}, 'Did you mean "tree"'),
        ({"bodies": 2.5}, "whole number"),
        ({"bodies": True}, "number"),
        ({"bodies": 0}, "at least 1"),
        ({"dt": "nan"}, "finite"),
        ({"dt": 0}, "above 0"),
        ({"softening": -1}, "0 or more"),
        ({"softening": "1=1,1=2"}, "each type"),
        ({"softening": "7=1"}, "each type"),
        ({"tolerance": 1e-6}, "direct"),
        ({"tolerance": 0.5}, "from 1e-5 to 0.1"),
        ({"overwrite": "no"}, "true or false"),
        ({"t_end": 1, "steps": 2}, "only one"),
        ({"units": "si", "G": 2}, "only one"),
        ({"t_end": 1, "t-end": 2}, "twice"),
    ],
)
def test_a_bad_setting_is_named_with_its_mend(table, message):
    with pytest.raises(InputError, match=message):
        settings(**table)


def test_later_settings_win_also_over_their_alternatives():
    later = settings(t_end=3, units="si", dt=1, seed=5).updated({"steps": 0, "G": 2, "dt": 0.5}, "there")
    assert later == Settings(steps=0, G=2, dt=0.5, seed=5)


scalars = st.one_of(st.booleans(), st.integers(), st.floats(), st.text("0123456789=,.e-x ", max_size=8))


@given(st.one_of(scalars, st.lists(scalars, max_size=3), st.dictionaries(st.text("012a"), scalars)))
def test_any_value_is_refused_by_name_or_else_reads_the_same_again(value):
    for name in keys_of(Settings):
        try:
            first = settings(**{name: value})
        except InputError as error:
            assert str(error).startswith(f"here: {name} ")
        else:
            assert settings(**{name: getattr(first, name)}) == first
