import datetime

from lending import desk


def test_card_number():
    assert desk.card_number("17") == 17


def test_parse_date():
    assert desk.parse_date("2020-02-29") == datetime.date(2020, 2, 29)
    assert desk.parse_date("soon") is None


def test_reminders():
    assert list(desk.reminders(15)) == ["reminder 1", "reminder 2"]


def test_staff_pick():
    assert desk.title_of(desk.staff_pick()) == "Metropolis"
