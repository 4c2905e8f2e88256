import pytest

from diffgen import Spec
from diffgen.errors import SpecError

KEY, DAY = {"type": "key"}, {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
COLUMNS = {"who": KEY, "day": DAY, "sex": {"values": ["f", "m"], "constant": True}}
NUMBER = {"type": "integer", "min": 0, "max": 9}


def spec_of(**keys):
    document = {"name": "t", "source": "t", "epsilon": 1, "unit": {"column": "who"}}
    return Spec.from_dict(document | {"columns": COLUMNS} | keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"unit": "row"}, "columns.sex: `constant` needs a person"),
        ({"columns": {"day": DAY}, "order_by": "day"}, "Add `who: {type: key}`"),
        ({"columns": {"who": KEY}}, "at least one that is no key"),
        ({"columns": {"who": NUMBER}}, "Give it `type: key`"),
        ({"columns": COLUMNS | {"who": KEY | {"min": 1}}}, "takes no `min`"),
        ({"columns": COLUMNS | {"who": KEY | {"sql_type": "INTEGER"}}}, "a key has 15 digits"),
        ({"columns": COLUMNS | {"WHO": KEY}}, "columns.WHO"),
        ({"order_by": "sex"}, "cannot order"),
        ({"order_by": "who"}, "which of a person's rows came first"),
        ({"rules": ["day > previous(day)"]}, "needs `order_by`"),
        ({"order_by": "day", "rules": ["sex = previous(sex)"]}, "write `sex`"),
        ({"order_by": "day", "rules": ["day > previous(day + 1)"]}, "name of one column"),
        ({"order_by": "day", "rules": ["day > previous(dai)"]}, "not in `columns`"),
        (
            {
                "order_by": "day",
                "rules": ["previous(day) IS NOT NULL AND previous(day) > day + 400"],
            },
            "no row within",
        ),
        ({"weight": "w"}, "'w' is not in `columns`"),
        ({"weight": "day"}, "must be an `integer` or a `real`"),
        ({"weight": "w", "columns": {"w": NUMBER | {"min": -1}}}, "`min` of 0 or more"),
        ({"method": "paper", "label": "sex"}, "cannot carry a person's key"),
        ({"label": "who"}, "label"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(SpecError, match=message):
        spec_of(**keys)


def test_a_spec_of_people_is_stored_and_read_back_whole():
    spec = spec_of(order_by="DAY", rules=["day > previous(day)"], columns={"id": KEY, **COLUMNS})
    assert Spec.from_stored(spec.to_dict()).schema == spec.schema
    assert (spec.table.ids.person, spec.table.ids.row) == ("who", ("id",))
    assert spec.released_columns == ["id", "who", "day", "sex"]
    assert spec.domain.view.names[2:] == [
        *("rows of the who", "earlier rows", "later rows"),
        *("previous(day)", "day - previous(day)"),
    ]


def test_a_column_of_the_view_never_takes_a_name_of_the_spec():
    spec = spec_of(order_by="at", columns={"who": KEY, "Later rows": NUMBER})
    names = [name.lower() for name in spec.domain.view.names]
    assert len(set(names)) == len(names) == 5
