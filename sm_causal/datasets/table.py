"""Loading one published table."""

from dataclasses import dataclass
from importlib.resources import files

import pandas as pd
from statsmodels.datasets.utils import Dataset


@dataclass(frozen=True)
class Table:
    """A published table, with the interface of a module of `statsmodels.datasets`."""

    name: str
    TITLE: str
    SOURCE: str
    NOTE: str
    nobs: int
    is_matrix: bool = True

    def load_pandas(self) -> Dataset:
        """A statsmodels `Dataset` with `data`, `names`, `nobs` and, for a matrix, `cov`."""
        with (files("sm_causal.datasets") / "tables" / f"{self.name}.csv").open("rb") as file:
            data = pd.read_csv(file, index_col=0 if self.is_matrix else None, na_filter=False)
        extra = {"cov": data} if self.is_matrix else {}
        return Dataset(data=data, names=list(data.columns), nobs=self.nobs, **extra)

    load = load_pandas
