"""Correcting Nickell's (1981) bias, which unit effects cause in regressions on lags.

Subtracting a unit's mean puts each of its shocks into all of its errors, and the lagged variables
respond to those shocks. In a VAR the resulting correlation is a known function of the
coefficients and the shocks' covariance. The coefficients are chosen so that the data show just
that correlation, which is consistent for a fixed number of periods. The result is the covariance
matrix that the variables would have, within units, if the unit effects were known.

The equations are solved by removing the bias that the present coefficients imply, again and again.
Near a unit root they are flat, and a sample often has no exact solution. So the rounds end at the
smallest step, or at the fourth root of the rows. That keeps what is left of the bias no larger in
order than the standard error, and the standard errors are those of that many rounds.
"""

from dataclasses import dataclass

import numpy as np

from sm_causal._typing import Bools, Floats, Ints
from sm_causal.data.products import cell_grams
from sm_causal.data.sampling import Sampling, renumbered
from sm_causal.data.sandwich import Sandwich
from sm_causal.exceptions import TooLargeError

NEGLIGIBLE = 0.05
"""The bias in the t statistic of white noise on its own lag that is left uncorrected."""
HORIZON = 50
"""The number of periods over which the response to a shock is followed."""
MAX_COEFFICIENTS = 2_500
MAX_ENTRIES = 3e8


@dataclass(frozen=True, eq=False)
class Feedback:
    """The set of fixed effects that biases lags most, and by how much."""

    unit: Ints
    exposure: Floats
    """For each horizon and row, the bias per response to a shock and per squared residual."""

    @classmethod
    def find(cls, sampling: Sampling, lags: int) -> "Feedback | None":
        """None if no set of fixed effects causes a bias worth correcting."""
        if sampling.absorb is None:
            return None
        size = len(sampling.absorb)
        weights = np.ones(size) if sampling.weights is None else sampling.weights
        units = [renumbered(codes) for codes in sampling.absorb.T]
        biases = [_later_shares(sampling, unit, weights, lags) @ weights for unit in units]
        unit = units[int(np.argmax([bias.sum() for bias in biases]))]
        if max(bias.max() for bias in biases) < NEGLIGIBLE * np.sqrt(size):
            return None
        rows = np.bincount(unit)
        periods = rows[rows > 1].mean()
        if periods < lags + 2:
            raise ValueError(
                f"The panel is too short to correct the Nickell bias of {lags} lags with absorbed "
                f"unit effects: that takes {2 * lags + 2} periods for each unit, and there are "
                f"about {periods + lags:.1f}. Use fewer lags, or drop lags or the unit effects."
            )
        return cls(unit, _exposure(_later_shares(sampling, unit, weights, HORIZON), unit, weights))


class NoSolution(Exception):
    """The bias equations have no stable solution. Its argument is the columns to blame."""


class Correction:
    """The corrected cross products of the rows, in all and by cell of a sandwich.

    `rows` are weighted, net of the fixed effects, and divided by `units`. `earlier[c]` is column c
    one period before, or -1.
    """

    def __init__(
        self, rows: Floats, units: Floats, past: Bools, earlier: Ints, feedback: Feedback
    ) -> None:
        self._order = np.argsort(~past, kind="stable")
        self._rows, self._feedback = rows[:, self._order], feedback
        self._k, width = int(past.sum()), len(past)
        if self._k * (width - self._k) > MAX_COEFFICIENTS:
            raise TooLargeError(
                f"The correction for Nickell bias allows {MAX_COEFFICIENTS:,} coefficients of "
                f"variables on lags, not {self._k * (width - self._k):,}. Use fewer of either."
            )
        place, moved = np.argsort(self._order), np.flatnonzero(earlier >= 0)
        self._ageing = np.zeros((self._k, width))
        """Gives the next period's past columns from this period's columns."""
        self._ageing[place[earlier[moved]], place[moved]] = units[moved] / units[earlier[moved]]
        self._gram = self._rows.T @ self._rows
        self._exposed = np.array(
            [(self._rows.T * exposure) @ self._rows for exposure in feedback.exposure]
        )
        self._inverse = np.linalg.inv(self._gram[: self._k, : self._k])
        path = self._solve(max(round(len(rows) ** 0.25), 3))
        self._rounds = len(path) - 1
        # The derivative on the way stands for those of all the rounds.
        self._slopes, self._carried = path[-1], self._derivative(path[len(path) // 2])
        bias = (path[-1] - path[0]).reshape(1, -1)
        self.inflation = float(np.linalg.norm(self._after_all_rounds(bias)) / np.linalg.norm(bias))
        """About how much the rounds magnify a sampling error."""

    @property
    def gram(self) -> Floats:
        """The corrected cross products."""
        k, to_errors = self._k, self._to_errors(self._slopes)
        parts = np.zeros_like(self._gram)
        parts[:k, :k], parts[k:, k:] = self._gram[:k, :k], to_errors.T @ self._gram @ to_errors
        return self._restored(parts)

    def by_cell(self, sandwich: Sandwich) -> Floats:
        """Each cell's share of `gram`, including its influence on the correction."""
        k, width, slopes = self._k, len(self._gram), self._slopes
        if sandwich.n_cells * width**2 > MAX_ENTRIES:
            raise TooLargeError(
                f"The correction for Nickell bias cannot hold {width} columns for each of "
                f"{sandwich.n_cells:,} clusters or rows. Use larger clusters or fewer variables."
            )
        past, errors = self._rows[:, :k], self._rows @ self._to_errors(slopes)
        instruments = past.copy()
        for exposure, response in zip(
            self._feedback.exposure, self._responses(slopes), strict=True
        ):
            instruments += exposure[:, None] * (errors @ response.T)
        steps = self._inverse @ cell_grams(instruments, errors, sandwich)
        steps = steps.reshape(sandwich.n_cells, -1)
        steps -= np.outer(sandwich.total(np.ones(len(past))) / len(past), steps.sum(axis=0))
        change = self._after_all_rounds(steps).reshape(-1, *slopes.shape)

        parts = np.empty((sandwich.n_cells, width, width))
        parts[:, :k, :k] = cell_grams(past, past, sandwich)
        parts[:, :k, k:] = self._gram[:k, :k] @ change
        parts[:, k:, :k] = parts[:, :k, k:].transpose(0, 2, 1)
        through = errors.T @ past @ change
        parts[:, k:, k:] = cell_grams(errors, errors, sandwich) - through
        parts[:, k:, k:] -= through.transpose(0, 2, 1)
        return self._restored(parts)

    def _solve(self, rounds: int) -> list[Floats]:
        """The slopes as [past, present], before any round and after each."""
        k, sizes = self._k, []
        path = [self._inverse @ self._gram[:k, k:]]
        with np.errstate(all="ignore"):
            for _ in range(rounds):
                moments = self._moments(path[-1])
                path.append(path[-1] + self._inverse @ moments)
                sizes.append(np.vdot(moments, self._inverse @ moments))
        # Steps that grow again have passed the point nearest to a solution.
        nearest = int(np.nanargmin(sizes))
        if sizes[nearest] <= sizes[0] / 4:
            return path[: nearest + 2]
        values, vectors = np.linalg.eig(self._transition(path[0]))
        share = np.abs(self._ageing[:, k:].T @ vectors[:, np.abs(values).argmax()])
        raise NoSolution(self._order[k:][share >= share.max() / 2])

    def _moments(self, slopes: Floats) -> Floats:
        """The cross products of the past with the errors, less what the bias accounts for."""
        to_errors = self._to_errors(slopes)
        moments = self._gram[: self._k] @ to_errors
        for exposed, response in zip(self._exposed, self._responses(slopes), strict=True):
            moments += response @ (np.swapaxes(to_errors, -1, -2) @ exposed @ to_errors)
        return moments

    def _derivative(self, slopes: Floats) -> Floats:
        """Of the slopes after a round in those before, by complex steps, which lose no digits."""
        size, rows = slopes.size, []
        for at in range(0, size, 256):
            probes = np.eye(min(256, size - at), size, at).reshape(-1, *slopes.shape)
            change = self._moments(slopes + 1e-20j * probes).imag * 1e20
            rows.append((probes + self._inverse @ change).reshape(-1, size))
        return np.vstack(rows)

    def _after_all_rounds(self, steps: Floats) -> Floats:
        """What each row of `steps`, added to the slopes in every round, comes to."""
        few = len(steps) <= len(self._carried)
        total = added = steps if few else np.eye(len(self._carried))
        for _ in range(self._rounds):
            total = total @ self._carried + added
        return total if few else steps @ total

    def _responses(self, slopes: Floats) -> list[Floats]:
        """How the past columns respond to the shocks of 1, 2, ... periods before."""
        transition, responses = self._transition(slopes), [self._ageing[:, self._k :]]
        while len(responses) < len(self._exposed):
            responses.append(transition @ responses[-1])
        return responses

    def _transition(self, slopes: Floats) -> Floats:
        k = self._k
        return self._ageing[:, :k] + self._ageing[:, k:] @ np.swapaxes(slopes, -1, -2)

    def _to_errors(self, slopes: Floats) -> Floats:
        own = np.broadcast_to(np.eye(slopes.shape[-1]), slopes.shape[:-2] + slopes.shape[-1:] * 2)
        return np.concatenate([-slopes, own], axis=-2)

    def _restored(self, parts: Floats) -> Floats:
        """From cross products of the past and the errors to those of the columns as given."""
        mixing = np.eye(len(self._gram))
        mixing[: self._k, self._k :] = self._slopes
        mixing = mixing[:, np.argsort(self._order)]
        return mixing.T @ parts @ mixing


def _later_shares(sampling: Sampling, unit: Ints, weights: Floats, horizon: int) -> Floats:
    """For each horizon and row, the share in its unit's weight of the row that much later."""
    assert sampling.entity is not None and sampling.time is not None
    order = np.lexsort([sampling.time, sampling.entity, unit])
    share = weights / np.bincount(unit, weights)[unit]
    unit, entity, time = unit[order], sampling.entity[order], sampling.time[order]
    found = np.zeros((int(np.clip(np.ptp(time), 1, horizon)), len(order)))
    for d in range(1, min(len(found) + 1, len(order))):
        apart = (time[d:] - time[:-d]).astype(np.intp)
        same = (unit[d:] == unit[:-d]) & (entity[d:] == entity[:-d]) & (apart <= len(found))
        found[apart[same] - 1, order[:-d][same]] = share[order[d:][same]]
    return found[: max(np.flatnonzero(found.any(axis=1)), default=0) + 1]


def _exposure(later: Floats, unit: Ints, weights: Floats) -> Floats:
    """Multiples of the squared residuals whose mean is the sum of `later` times the variances.

    With shares p, a row's squared residual has the mean (1 - 2p) v + sum(p² v), for variances v
    that may differ from period to period. That can be solved for v unless one share is near a
    half, as with two rows. Such a unit's variances are taken to be equal.
    """
    p = weights / np.bincount(unit, weights)[unit]

    def total(values: Floats) -> Floats:
        return np.bincount(unit, values)[unit]

    solvable = total(p > 0.4) == 0
    own = np.where(solvable, 1 - 2 * p, 1)
    overlap, spare = 1 + total(p**2 / own), np.maximum(1 - total(p**2), 1e-9)
    for row in later:
        # The residuals that these multiply carry their rows' weights, and so must the target.
        target = row * p
        apart = (target - p**2 * total(target / own) / overlap) / (own * p)
        row[:] = np.where(solvable, apart, total(target) / spare)
    return later
