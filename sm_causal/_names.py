"""Looking up and quoting the user's names for variables."""

from collections.abc import Hashable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from sm_causal._typing import Ints, Name

_MOST_QUOTED = 12


def quoted(names: Iterable[Any]) -> str:
    """The names for a message, cut short if there are many."""
    names = list(names)
    text = ", ".join(map(repr, names[:_MOST_QUOTED]))
    more = len(names) - _MOST_QUOTED
    return f"{text} and {more} more" if more > 0 else text


def as_names(names: Any) -> list[Name]:
    """A list of names, from one name or from several."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [names]
    return list(names)


def locate(names: Iterable[Name], index: Mapping[Name, int], where: str = "") -> list[int]:
    """The position of each name. A `KeyError` names those that are unknown."""
    names = list(names)
    if several := [name for name in names if not isinstance(name, Hashable)]:
        raise TypeError(f"Expected the name of one variable, not {several[0]!r}.")
    unknown = [name for name in names if name not in index]
    if unknown:
        spelled = {str(name).lower(): name for name in index}
        close = get_close_matches(str(unknown[0]).lower(), spelled, n=1)
        hint = f"Did you mean {spelled[close[0]]!r}?" if close else f"There are {quoted(index)}."
        raise KeyError(f"No variable named {quoted(unknown)}{where and ' in ' + where}. {hint}")
    return [index[name] for name in names]


def alphabetical_rank(names: Iterable[Name]) -> Ints:
    """Each name's place in alphabetical order: a tie-break that ignores the order of columns."""
    return np.argsort(np.argsort([str(name) for name in names])).astype(np.int32)


def check_choice(option: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse a value of an option that is not among its choices."""
    choices = list(choices)
    if value not in choices:
        raise ValueError(f"{option} must be one of {quoted(choices)}, not {value!r}.")
