"""Factorising the correlations of many questions at once, whatever the widths of their nodes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sm_causal._typing import Bools, Floats, Ints
from sm_causal.data.dataset import Dataset
from sm_causal.data.moments import SINGULAR_PIVOT


class Factored(NamedTuple):
    """Questions of one shape, with their columns in the order given, x, y."""

    at: Ints
    """Their places in the batch."""
    columns: Ints
    factor: Floats
    """The Cholesky factor of each one's correlations."""
    first_x: int
    first_y: int


def widths(data: Dataset, x: Ints, y: Ints, given: Ints) -> tuple[Ints, Ints, Ints]:
    """How many design columns x, y and the given nodes have."""
    width = np.diff(data.offsets)
    return width[x], width[y], width[given].sum(axis=1)


def factored(data: Dataset, x: Ints, y: Ints, given: Ints, wanted: Bools) -> Iterator[Factored]:
    """The wanted questions, in groups. A singular one raises a `CollinearityError`."""
    corr, width, (p, q, s) = data.moments.corr, np.diff(data.offsets), widths(data, x, y, given)
    nodes = np.column_stack([given, x, y])
    shape = np.where(wanted, (s * (len(corr) + 1) + p) * (len(corr) + 1) + q, -1)
    for key in np.unique(shape[wanted]):
        rows = np.flatnonzero(shape == key)
        first_x, first_y = int(s[rows[0]]), int(s[rows[0]] + p[rows[0]])
        step = max(1, 2**21 // (first_y + q[rows[0]]) ** 2)
        for at in np.split(rows, range(step, len(rows), step)):
            sizes = width[nodes[at]].ravel()
            shift = np.repeat(data.offsets[nodes[at]].ravel() - (sizes.cumsum() - sizes), sizes)
            columns = (np.arange(len(shift)) + shift).reshape(len(at), -1)
            matrices = corr[columns[:, :, None], columns[:, None, :]]
            factor = np.zeros_like(matrices)
            with suppress(np.linalg.LinAlgError):
                factor = np.linalg.cholesky(matrices)
            if np.diagonal(factor, axis1=1, axis2=2).min() ** 2 < SINGULAR_PIVOT:
                raise data.collinearity(nodes[at[np.linalg.eigvalsh(matrices)[:, 0].argmin()]])
            yield Factored(at, columns, factor, first_x, first_y)
