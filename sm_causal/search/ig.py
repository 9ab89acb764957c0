"""The IG algorithm (Spirtes, Glymour and Scheines, 5.4.3)."""

import numpy as np

from sm_causal.search.context import Context
from sm_causal.search.findings import Findings
from sm_causal.search.orientation import orient
from sm_causal.search.screens import given_all_earlier
from sm_causal.search.skeleton import Skeleton


def ig(context: Context) -> Findings:
    """Thin the undirected independence graph as PC thins the complete one."""
    evidence = given_all_earlier(context)
    rows = np.flatnonzero(evidence.strength >= context.critical)
    nothing = np.empty((len(rows), 0), dtype=np.int32)
    evidence.update(rows, nothing, context.strength(evidence.x[rows], evidence.y[rows], nothing))
    skeleton = Skeleton(context, evidence)
    skeleton.thin()
    return orient(skeleton)
