"""Normal scores, which no increasing transformation of a variable changes."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from sm_causal._typing import Floats
from sm_causal.data.dataset import Dataset
from sm_causal.data.variables import Variable


def as_normal_scores(data: Dataset) -> Dataset:
    """The data with each number replaced by the normal quantile of its rank."""
    values, variables = data.rows.copy(order="F"), list(data.variables)
    for v, variable in enumerate(variables):
        if not variable.is_categorical:
            seen = data.observed.get(v, slice(None))
            values[seen, v] = _scores(values[seen, v], data.row_weights[seen])
            variables[v] = Variable(variable.name, variable.term)
    return replace(data, variables=tuple(variables), values=values, blocks={})


def _scores(values: Floats, weights: Floats) -> Floats:
    """Tied values share the middle of their place in the weighted distribution."""
    place = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(place, weights)
    below, above = mass.cumsum() - mass / 2, mass[::-1].cumsum()[::-1] - mass / 2
    return (np.sign(above - below) * ndtri(np.minimum(below, above) / mass.sum()))[place]
