"""The Wermuth-Lauritzen algorithm (Spirtes, Glymour and Scheines, 5.3)."""

from sm_causal.search.context import Context
from sm_causal.search.findings import Findings
from sm_causal.search.orientation import orient
from sm_causal.search.screens import given_all_earlier
from sm_causal.search.skeleton import Skeleton


def wermuth_lauritzen(context: Context) -> Findings:
    """Join each node to the earlier ones that it depends on given all other earlier ones."""
    if not context.knowledge.total_order:
        raise ValueError(
            "WermuthLauritzen needs the order of all the variables, as in "
            "Knowledge(tiers=[['a'], ['b'], ['c']]). PC needs no order."
        )
    return orient(Skeleton(context, given_all_earlier(context)), test_colliders=False)
