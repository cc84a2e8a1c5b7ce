import pytest
from hypothesis import given
from hypothesis import strategies as st

from bluke_env import BlukeError, action_name, parse_action
from properties import seeded

ACTIONS = st.integers(0, 68)
WRAPPINGS = st.sampled_from(
    ["{}", "**{}**", "`{}`", '"{}"', "“{}”", "[{}]", "{}.", "{}!\r\n", "- {}", "_{}_"]
)


@pytest.mark.parametrize(
    ("action", "texts"),
    [
        (49, "QS.|**QS**|♠Q|q ♠\ufe0f|Q♤|SQ|ＱＳ"),
        (
            49,
            "Queen of Spades|the Q of spades|spade queen|I play Q-S|Move: QS",
        ),
        (34, "10h|th|T♥| 10 ♡|10♥\ufe0f|♥10|H10|ten of hearts"),
        (53, "hb|High Bluke|high_bluke|the high-Bluke!|HIGHBLUKE"),
        (56, "Bid: 3|bid3|BID = 3|**Bid:** 3|bid(3)|I bid three.|bid of 3|bid 3 tricks"),
        (67, "Tap.|'tap'"),
    ],
)
def test_moves_as_people_write_them(action, texts):
    assert {text: parse_action(text) for text in texts.split("|")} == dict.fromkeys(texts.split("|"), action)


@pytest.mark.parametrize(
    "texts",
    [
        "QS or KS|QS KS|QS/KS|Q♠K|♠Q♥|cut or tap|bid 1 3|bid 1-3|bid 1.3|bid 1, 3",
        "3|Q|♠|a spade|aces|tens|bluke|bid",
        "not QS|~~QS~~|bid -3|bid .3|bid 0|bid 14|1x|1S||**",
    ],
    ids=["two moves", "half a move", "no move"],
)
def test_anything_else_is_refused(texts):
    for text in texts.split("|"):
        with pytest.raises(BlukeError, match="is not a card or move"):
            parse_action(text)


@seeded
@given(ACTIONS, st.booleans(), st.sampled_from([str, str.lower, str.upper, str.title]), WRAPPINGS, WRAPPINGS)
def test_names_round_trip_in_any_case_and_wrapping(action, symbols, case, inner, outer):
    assert parse_action(outer.format(inner.format(case(action_name(action, symbols=symbols))))) == action


@seeded
@given(ACTIONS, ACTIONS, st.booleans(), st.sampled_from([" ", ", ", " or ", "/", "\n"]))
def test_two_names_are_no_move(first, second, symbols, joint):
    text = joint.join(action_name(each, symbols=symbols) for each in (first, second))
    with pytest.raises(BlukeError):
        parse_action(text)
