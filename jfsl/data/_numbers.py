"""Numbers as people type them: with decimal commas, thousands separators or full-width digits."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from jfsl.errors import InputError
from jfsl.text import unguarded

_FIRST_GROUP = r"[-+]?[1-9]\d{0,2}"
_GROUPED = rf"{_FIRST_GROUP}(?:[, ']\d{{3}})+(?:\.\d+)?"  # 1,200.5 or 1 200
_COMMA = rf"(?:{_FIRST_GROUP}(?:[. ']\d{{3}})+|[-+]?\d*),\d+(?:e[-+]?\d+)?|{_FIRST_GROUP}(?:\.\d{{3}}){{2,}}"
# Either a thousand and two hundred, or a little over one.
_UNCLEAR_COMMA, _UNCLEAR_POINT = rf"{_FIRST_GROUP},\d{{3}}", rf"{_FIRST_GROUP}\.\d{{3}}"
_REMEDY = "Write all numbers with one decimal mark, and no thousands separator."


def plain_text(cells: pd.Series) -> pd.Series:
    """In small letters and the usual digits and signs. A blank cell is empty."""
    texts = cells.astype(object).where(cells.notna(), "").map(lambda cell: str(unguarded(cell))).astype(str)
    return texts.str.normalize("NFKC").str.replace("\u2212", "-").str.strip().str.lower()


def _have_decimal_comma(texts: pd.Series) -> pd.Series:
    return texts.str.fullmatch(_COMMA) & ~texts.str.fullmatch(_UNCLEAR_COMMA)


def as_numbers(texts: pd.Series, place: object) -> Float[np.ndarray, " rows"]:
    """Of a column's `plain_text`, with NaN for what is no number. The column must show what its 1,200 means."""
    values = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    if not (odd := np.isnan(values) & (texts != "").to_numpy()).any():
        return values
    rest = texts[odd]
    unclear, commas, grouped = (
        rest.str.fullmatch(_UNCLEAR_COMMA),
        _have_decimal_comma(rest),
        rest.str.fullmatch(_GROUPED),
    )
    thousands = (grouped & ~unclear & rest.str.contains(",")).any()
    if unclear.any() and commas.any() == thousands:
        raise InputError(
            f"{place}, row {rest.index[unclear][0]}, column {texts.name!r}: {rest[unclear].iloc[0]!r} is not a number "
            f"for certain, as its comma may separate thousands or decimals. {_REMEDY}"
        )
    pointed = rest.str.replace("[. ']", "", regex=True).str.replace(",", ".")
    rest = pointed.where(
        commas | (unclear & bool(commas.any())), rest.str.replace("[, ']", "", regex=True).where(grouped)
    )
    values[odd] = pd.to_numeric(rest, errors="coerce").to_numpy(float, na_value=np.nan)
    return values


def check_points(frame: pd.DataFrame, place: object) -> None:
    """Refuse 1.200 in a column of text that has no plainly decimal point, if the table suggests that it is 1200.

    Decimal commas do. So does a 3 beside it, where no column has decimal points: who writes 1.200 would write 3.000.
    """
    columns = (cells for _, cells in frame.select_dtypes(["object", "str"]).items())
    texts = [plain_text(cells[[isinstance(cell, str) for cell in cells]]) for cells in columns]
    doubtful = [each for each in texts if each.str.fullmatch(rf"[-+]?\d*|{_UNCLEAR_POINT}|{_COMMA}").all()]
    if not (doubtful := [each for each in doubtful if each.str.fullmatch(_UNCLEAR_POINT).any()]):
        return
    # Where pandas has read fractions and left such a column as text, it has read them with decimal commas.
    commas = (frame.select_dtypes(float) % 1 > 0).any(axis=None) or any(_have_decimal_comma(t).any() for t in texts)
    points = any((t.str.fullmatch(r"[-+]?\d*\.\d+") & ~t.str.fullmatch(_UNCLEAR_POINT)).any() for t in texts)
    for cells in doubtful:
        unclear = cells[cells.str.fullmatch(_UNCLEAR_POINT)]
        if commas or (not points and unclear.str.endswith("0").any() and cells.str.isdigit().any()):
            raise InputError(
                f"{place}, row {unclear.index[0]}, column {cells.name!r}: the point in {unclear.iloc[0]!r} may "
                f"separate thousands or decimals. {_REMEDY}"
            )


def numbers_in(frame: pd.DataFrame, place: object) -> Float[np.ndarray, "rows columns"]:
    """With NaN for what is blank or no number."""
    check_points(frame, place)
    return np.stack([as_numbers(plain_text(cells), place) for _, cells in frame.items()], 1)
