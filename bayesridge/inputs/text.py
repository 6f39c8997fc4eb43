"""Telling categories from numbers, dates and labels that merely arrived as text."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import timedelta

import pandas as pd

_GAPS = {"", "-", "--", "–", "—", ".", "..", "?", "na", "n/a", "n.a.", "nan", "null", "missing"}
_MONEY = "(?:[a-z]{0,2}[$€£¥₩₹])"
_DIGITS = r"[.,]?\d[\d.,'’_\s]*(?:e[-+]?\d+)?"
_NUMBER = re.compile(
    rf"['(<>≤≥~=\s]*[-+−–]?\s*{_MONEY}?\s*[-+−–]?{_DIGITS}\s*(?:[%‰km]|bn|{_MONEY})?[-)*]?", re.I
)
_QUANTITY = re.compile(rf"([a-z]{{3}} )?[-+−]?{_DIGITS}\s*([^\d\s]{{0,8}})", re.I)
_MEASUREMENT = re.compile(
    rf"[<>≤≥~]?\s*(?P<before>[a-z]{{3}} |rs\.? ?)?(?P<number>[-+−]?{_DIGITS})"
    r"(?P<unit>(?:[^\W\d]|[°%\"'])[^\d]{0,15}[23]?)?",
    re.I,
)
_CODE = re.compile(r"\d[a-z]+|\d+(?:st|nd|rd|th)\b.*", re.I)  # stage 2b; 11th grade
_BAND = re.compile(r"\d[\d.,]*\s*(?:[-–]|to)\s*\d[\d.,]*\s*[^\d\s]{0,8}")  # 25-29; 1-1.5l
_OPEN_BAND = re.compile(r"[<>≤≥].*|.*\+")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\d{1,4}([-/.])\s?\d{1,2}\1\s?\d{1,4}\.?(?:[ T,].*)?"
    r"|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|\d\d?/(?:19|20)\d\d|\d\d?:\d\d(?::\d\d.*)?(?: ?[ap]m)?"
    rf"|(?:\w+,? )?(?:\d\d?\w{{0,2}}[-. ]*{_MONTH}|{_MONTH}[- ]\d\d?\w{{0,2}})(?:[-, ]*\d.*)?"
    r"|\d{4}[년年].*",
    re.I,
)
_DECLARE = "If the values really are categories, use .astype('category'), or C(...) in a formula."


def require_categories(name: str, counts: pd.Series, tabulated: bool) -> None:
    """Refuse a text column, given its values' counts, unless it reads as a factor.

    In a small ``tabulated`` table, whose rows have trials or weights, each level may be one row.
    """
    values = [str(value) for value in counts.index]
    filled = [value.strip() for value in values if value.strip().lower() not in _GAPS]
    if dates := _most(filled, _DATE):
        raise ValueError(
            f"{date_message(name, dates[0])} Text dates need pd.to_datetime first. {_DECLARE}"
        )
    numeric = _most(filled, _NUMBER) or _share_a_unit(filled) or _are_measurements(filled)
    if numeric and not _are_bands(filled):
        raise ValueError(f"{number_message(f'Column {name!r}', values)} {_DECLARE}")
    rows = int(counts.sum())
    if (len(values) == rows > 1 and not tabulated) or len(values) > max(rows / 2, 10):
        raise ValueError(
            f"Column {name!r} looks like a label, not a predictor: it has {len(values):,} distinct "
            f"values in {rows:,} rows, such as {values[0]!r}. Drop it, or make it the index with "
            f".set_index({name!r}). {_DECLARE}"
        )
    require_one_spelling(name, values, _DECLARE)


def require_one_spelling(name: str, values: Iterable[str], otherwise: str) -> None:
    """``otherwise`` says how to keep levels apart that look alike."""
    spellings: dict[str, str] = {}
    for value in values:
        twin = spellings.setdefault(spelling(value), value)
        if twin != value:
            raise ValueError(
                f"Column {name!r} has the levels {twin!r} and {value!r}, which differ only in "
                "case, spacing, encoding or a final dot. Unify them, as with "
                f".str.strip(' .').str.lower(). {otherwise}"
            )


def looks_like_a_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value.strip()))


def spelling(value: str) -> str:
    """Text without the case, spacing, encoding and final dot that may vary within one level."""
    spaced = " ".join(unicodedata.normalize("NFKC", value).split())
    plain = "".join(filter(str.isprintable, spaced)).removesuffix(".")
    # Short codes, such as the genotypes AA, Aa and aa, may differ by case alone.
    return plain.casefold() if len(plain) > 2 else plain


def number_message(subject: str, values: list[str]) -> str:
    """Say that numbers arrived as text, showing a value that kept them from being read."""
    unread = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").isna().to_numpy()
    return (
        f"{subject} holds text where numbers are expected, such as {values[unread.argmax()]!r}. "
        "Read it as numbers (pd.read_csv takes decimal=',', thousands=' ' and na_values=[...]), "
        "or remove signs and units and call pd.to_numeric."
    )


def date_message(name: str, value: object) -> str:
    """Say that a date is neither a number nor a category."""
    if isinstance(value, timedelta):
        return f"Column {name!r} holds durations. Turn them into numbers, as with .dt.days."
    return (
        f"Column {name!r} holds dates or times, such as {str(value)!r}. Drop it, or derive a "
        "number from it, such as the days since the first date."
    )


def _most(values: list[str], pattern: re.Pattern[str]) -> list[str]:
    """The values that match, if at least half do."""
    matches = [value for value in values if pattern.fullmatch(value)]
    return matches if 2 * len(matches) >= len(values) else []


def _are_bands(values: list[str]) -> bool:
    """``<25``, ``25-29`` and ``30+`` are categories, though the ends look like censored numbers."""
    closed = [value for value in values if not _OPEN_BAND.fullmatch(value)]
    return bool(closed) and all(map(_BAND.fullmatch, closed))


def _share_a_unit(values: list[str]) -> bool:
    """``12 kg`` and ``15 kg`` are quantities; ``1st`` and ``2nd`` are not."""
    matches = [match for value in values if (match := _QUANTITY.fullmatch(value))]
    units = {match.groups() for match in matches}
    return len(units) == 1 and 2 * len(matches) > len(values) > 1


def _are_measurements(values: list[str]) -> bool:
    """Numbers with a few units, or with none on some. ``1 low`` and ``2 high`` have one each."""
    matches = [_MEASUREMENT.fullmatch(value) for value in values if not _CODE.fullmatch(value)]
    found = [match for match in matches if match]
    numbers = {match["number"].strip() for match in found}
    units = {((m["before"] or "") + (m["unit"] or "")).lower().rstrip("s. ") for m in found}
    return 2 * len(found) > len(values) and len(numbers) >= 2 * len(units - {""}) > 0
