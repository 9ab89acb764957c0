"""The constructors and `fit` of every search that is driven by independence tests."""

from __future__ import annotations

import sys
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

from statsmodels.tools.sm_exceptions import SpecificationWarning

from sm_causal._names import check_choice
from sm_causal._typing import Name
from sm_causal.data.covariance import read_covariance
from sm_causal.data.dataset import Dataset
from sm_causal.data.reader import Reader
from sm_causal.data.variables import Variable
from sm_causal.exceptions import SparseTableWarning
from sm_causal.graph.graph import Graph
from sm_causal.graph.knowledge import Knowledge
from sm_causal.independence.base import IndependenceTest
from sm_causal.independence.choice import choose_test
from sm_causal.independence.function import TestFunction
from sm_causal.independence.oracle import Oracle
from sm_causal.models.base import GraphModel, capture_formula
from sm_causal.results.causal import CausalResults
from sm_causal.results.evidence import Grounds
from sm_causal.results.wording import counted, listed
from sm_causal.search.context import Context
from sm_causal.search.findings import Findings


class ConstraintSearch(GraphModel):
    """A search on a frame or array. See also `from_formula`, `from_cov` and `from_oracle`.

    Parameters
    ----------
    data : DataFrame or 2-D array
        Numbers are continuous. Booleans, strings and categories are categorical. An array's
        columns are named ``x1``, ``x2``, ...
    knowledge : Knowledge, optional
    missing : {"raise", "drop"}
    kinds : dict, optional
        "continuous", "categorical" or "ordinal" for the columns whose dtype would mislead.
    freq_weights : column name or array, optional
        How many observations each row stands for.
    """

    _lacks: ClassVar[tuple[str, ...]] = ()
    """The options of `fit` that mean nothing to this search."""
    _oracle: Oracle | None = None

    def __init__(
        self,
        data: Any,
        *,
        knowledge: Knowledge | None = None,
        missing: str = "raise",
        kinds: dict[Name, str] | None = None,
        freq_weights: Any = None,
    ) -> None:
        self._read(Reader(missing, kinds), data, freq_weights)
        self._know(knowledge)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        knowledge: Knowledge | None = None,
        missing: str = "drop",
        kinds: dict[Name, str] | None = None,
        freq_weights: Any = None,
        eval_env: int | Mapping[str, Any] = 0,
    ) -> Self:
        """A search among the variables of a formula.

        The left side marks the outcome for reports and constrains nothing. It may be empty.
        Terms that are built from one column are one node, named after the column. `eval_env` is
        a mapping of the other names that the formula uses, or how many calls up to find them.
        """
        model = cls.__new__(cls)
        reader = Reader(missing, kinds, capture_formula(formula, data, eval_env))
        model._read(reader, data, freq_weights, subset)
        return model._know(knowledge)

    @classmethod
    def from_cov(
        cls, cov: Any, nobs: float, *, knowledge: Knowledge | None = None, means: Any = None
    ) -> Self:
        """A search on a labelled covariance or correlation matrix, such as `df.cov()`.

        Without `means`, interventions and predictions are deviations from the means.
        """
        model = cls.__new__(cls)
        model.data = read_covariance(cov, nobs, means, None)
        return model._know(knowledge)

    @classmethod
    def from_oracle(
        cls,
        graph: Graph,
        *,
        latent: Iterable[Name] = (),
        selection: Iterable[Name] = (),
        knowledge: Knowledge | None = None,
    ) -> Self:
        """A search that reads independence from a known graph, as unlimited data would show it.

        `latent` nodes are hidden from it, and `selection` nodes are always conditioned on.
        """
        model = cls.__new__(cls)
        model._oracle = Oracle(graph, latent, selection)
        model.data = Dataset(tuple(Variable(name, str(name)) for name in model._oracle.names))
        return model._know(knowledge)

    def fit(
        self,
        alpha: float | None = None,
        *,
        test: str | TestFunction = "auto",
        cov_type: str = "nonrobust",
        cov_kwds: None = None,
        max_depth: int | None = None,
        colliders: str = "max-p",
        pc_star: bool = False,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> CausalResults:
        """Run the search.

        Parameters
        ----------
        alpha : float, optional
            The level of each test. The default is 0.05 up to 20 variables. Beyond, it is 9.5
            over the number of pairs, so that no more false edges are expected than at 20.
        test : {"auto", "fisherz", "wilks", "g2", "chi2"} or function
            "auto" is "g2" if every variable is categorical, else "fisherz" if each has one design
            column, else "wilks". A function takes `(data, x, y, given)` and returns a p-value.
        cov_type : {"nonrobust"}
        max_depth : int, optional
            The largest number of variables to condition on.
        colliders : {"max-p", "conservative"}
            Decide a collider by the separating set with the largest p-value, or only where all
            separating sets agree.
        pc_star : bool
            Condition only on neighbours that lie on a path between the pair.
        n_jobs : int, optional
            Threads for the tests, as in joblib. The result does not depend on it.
        progress : bool, optional
            Show a progress counter. By default it appears on a terminal after two seconds.
        """
        alpha = default_alpha(len(self.data.names)) if alpha is None else alpha
        self._check_options(alpha, max_depth, colliders, pc_star)
        check_covariance_type(cov_type, cov_kwds)
        if self._oracle and self.data.is_empty:
            check_choice("With an oracle, test", test, ["auto"])
            data, decider = self.data, cast(IndependenceTest, self._oracle)
        else:
            data, decider = choose_test(self.data, test)
        with _progress(type(self).__name__, progress) as report:
            context = Context(
                decider,
                data.names,
                self.knowledge.constraints(data.index),
                alpha,
                max_depth=max_depth,
                conservative=colliders == "conservative",
                on_paths=pc_star,
                workers=_workers(n_jobs),
                report=report,
            )
            findings = self._search(context)
        options = {"alpha": alpha, "test": test, "max_depth": max_depth}
        options |= {"colliders": colliders, "pc_star": pc_star}
        kind = "dag" if context.knowledge.total_order else "pattern"
        results = CausalResults(self, Grounds(data, decider, findings), kind, options)
        _warn_of_untested_edges(results)
        return results

    @staticmethod
    @abstractmethod
    def _search(context: Context) -> Findings:
        """The algorithm."""

    def _know(self, knowledge: Knowledge | None) -> Self:
        if knowledge is not None:
            if not isinstance(knowledge, Knowledge):
                raise TypeError(f"knowledge must be a Knowledge, not {type(knowledge).__name__}.")
            knowledge.check_names(self.data.index)
            self.knowledge = knowledge
            tiers = [tier for tier in knowledge.tiers if tier]
            if len(tiers) == 1 and len(tiers[0]) < len(self.data.names):
                warnings.warn(
                    "A single tier constrains nothing, since a variable in no tier is "
                    "unconstrained. List the other variables in an earlier or a later tier.",
                    SpecificationWarning,
                    stacklevel=3,
                )
        return self

    def _check_options(self, alpha: Any, max_depth: Any, colliders: str, pc_star: bool) -> None:
        if not isinstance(alpha, Real) or not 1e-300 < float(alpha) < 1:
            raise ValueError(f"alpha must be between 0 and 1, not {alpha!r}.")
        if max_depth is not None and (not isinstance(max_depth, Integral) or max_depth < 0):
            raise ValueError(f"max_depth must be None or a whole number from 0, not {max_depth!r}.")
        check_choice("colliders", colliders, ["max-p", "conservative"])
        used = {"max_depth": max_depth is not None, "colliders": colliders != "max-p"}
        for option in self._lacks:
            if (used | {"pc_star": pc_star})[option]:
                raise ValueError(f"{type(self).__name__} cannot honour {option}. PC can.")


def default_alpha(n_variables: int) -> float:
    """0.05 for the 190 pairs of 20 variables, and in inverse proportion for more pairs."""
    return 0.05 * min(1.0, 380 / (n_variables * (n_variables - 1)))


def check_covariance_type(cov_type: str, cov_kwds: Any) -> None:
    """Refuse a covariance type that the tests would not honour."""
    if cov_type != "nonrobust" or cov_kwds:
        raise ValueError(
            "The built-in tests have only cov_type='nonrobust', without cov_kwds. For another "
            "covariance type, pass test= a function that returns statsmodels' p-value."
        )


def _workers(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    from joblib import effective_n_jobs

    return effective_n_jobs(n_jobs)


@contextmanager
def _progress(name: str, progress: bool | None) -> Iterator[Callable[[int], object] | None]:
    if not (sys.stderr and sys.stderr.isatty() if progress is None else progress):
        yield None
        return
    from tqdm import tqdm

    delay = 0 if progress else 2
    with tqdm(desc=name, unit=" tests", unit_scale=True, delay=delay, leave=False) as counter:
        yield counter.update


def _warn_of_untested_edges(results: CausalResults) -> None:
    """Warn of the edges that are there only because their test could not decide."""
    if not results.n_undecided:
        return
    edges = results.edges
    untested = edges[edges["undecided_tests"] > 0]
    if len(untested):
        pairs = listed(f"{u} - {v}" for u, v in untested[["source", "target"]].to_numpy())
        warnings.warn(
            f"{counted(results.n_undecided, 'test')} had too few rows to decide. More data or "
            f"fewer levels might remove the edges {pairs}.",
            SparseTableWarning,
            stacklevel=3,
        )
