"""The SGS algorithm (Spirtes, Glymour and Scheines, 5.4.1)."""

from math import comb

from sm_causal.exceptions import TooLargeError
from sm_causal.search.context import Context
from sm_causal.search.findings import Findings
from sm_causal.search.orientation import orient
from sm_causal.search.screens import given_nothing
from sm_causal.search.skeleton import Skeleton
from sm_causal.search.subsets import Pools


def sgs(context: Context) -> Findings:
    """Thin the complete graph, conditioning on every set of the other nodes."""
    size = context.size
    sets = sum(comb(size - 2, depth) for depth in range(min(context.depth_limit, 64) + 1))
    if comb(size, 2) * sets > context.test.budget:
        raise TooLargeError(
            f"SGS tries every set of the other variables, which is too many with {size} of them. "
            "Use PC, which finds the same pattern, or set max_depth."
        )
    skeleton = Skeleton(context, given_nothing(context), Pools.of_everything(context.rank))
    skeleton.thin()
    return orient(skeleton)
