"""From a VAR of US quarterly data to structural impulse responses.

The search orders the innovations, in place of a Cholesky ordering that is chosen by hand.
"""

import numpy as np
import pandas as pd
import statsmodels.api as sm

import sm_causal as smc

macro = sm.datasets.macrodata.load_pandas().data
macro.index = pd.period_range("1959Q1", periods=len(macro), freq="Q")
growth = 100 * np.log(macro[["realcons", "realinv", "realdpi"]]).diff()
series = growth.join(macro[["unemp", "tbilrate"]].diff()).dropna()
var = sm.tsa.VAR(series).fit(2)

# The interest rate may respond within the quarter, but acts on the others only later.
knowledge = smc.Knowledge(tiers=[["realcons", "realinv", "realdpi", "unemp"], ["tbilrate"]])
res = smc.PC(var, knowledge=knowledge).fit(cov_type="HC1")
print(res.summary())

# Each DAG of the class is one SVAR. Where they disagree, the data leave the response open.
dags = list(res.graph.dags())
print(f"A for the first of {len(dags)} DAGs:", res.svar_a(dags[0]), sep="\n")
responses = np.array([res.fit_svar(dag).irf(8).svar_irfs for dag in dags])
for shock, outcome in ("tbilrate", "realinv"), ("realcons", "unemp"):
    paths = responses[:, :, var.names.index(outcome), var.names.index(shock)]
    table = pd.DataFrame({"lowest": paths.min(axis=0), "highest": paths.max(axis=0)})
    print(f"\nResponse of {outcome} to a shock of one standard deviation in {shock}:")
    print(table.rename_axis("quarter").round(3))
