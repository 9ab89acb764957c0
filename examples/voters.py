"""From a formula to a predicted intervention, on the 1996 American National Election Study.

PID is party identification, from 0 (strong Democrat) to 6 (strong Republican). educ runs from 1
(primary school) to 7 (doctorate), and income over 24 brackets.
"""

import statsmodels.api as sm

import sm_causal as smc

voters = sm.datasets.anes96.load_pandas().data
knowledge = smc.Knowledge(tiers=[["age"], ["educ"], ["income", "TVnews", "PID"]])
res = smc.PC.from_formula("PID ~ age + educ + income + TVnews", voters, knowledge=knowledge).fit()

print(res.summary(), end="\n\n")
print(res.fit_sem().summary(), end="\n\n")
print(res.effect("educ", "income").summary(), end="\n\n")
print(res.get_prediction(do={"educ": 5}).summary(), end="\n\n")

res.plot().savefig("voters.png", dpi=150)
print("The graph is drawn in voters.png.")
