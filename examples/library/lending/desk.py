import contextlib
import datetime
import functools
import sys


def refuse(reason):
    sys.exit(f"refused: {reason}")


def card_number(text):
    if text.isdecimal():
        return int(text)
    refuse("not a card number")


def parse_date(text):
    with contextlib.suppress(ValueError):
        return datetime.date.fromisoformat(text)


def reminders(days_late):
    for week in range(days_late // 7):
        yield f"reminder {week + 1}"


def staff_pick():
    from .media import Film

    return Film("Metropolis")


def title_of(item):
    return item.title


@functools.singledispatch
def shelf_mark(item):
    return "unsorted"
