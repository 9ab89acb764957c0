"""lavaan's model syntax: reading a path model, and names that are safe to write."""

import re
from collections.abc import Sequence

from sm_causal.graph.graph import Graph

_NAME = r"[^\W\d_][\w.]*"
_REGRESSION = re.compile(rf"({_NAME}(?:\+{_NAME})*)~({_NAME}(?:\+{_NAME})*)")
_IMPLIED = re.compile(rf"({_NAME})~~(?:\1|0\*({_NAME}))")
_RESERVED = {"NA", "NULL", "NaN", "Inf", "TRUE", "FALSE", "if", "else", "for", "in", "while"}
_RESERVED |= {"repeat", "break", "next", "function"}


def parse_path_model(text: str) -> tuple[Graph, set[str]]:
    """The graph of regressions such as ``y ~ a + b``, and the names whose covariances are written.

    Variances (``a ~~ a``) and zero covariances (``a ~~ 0*b``) are accepted. They add no edge.
    """
    text = re.sub(r"[#!].*", "", text)
    text = re.sub(r"\s*\+\s*", "+", re.sub(r"~\s+", "~", text))
    edges: list[tuple[str, str]] = []
    nodes: list[str] = []
    written: set[str] = set()
    for line in filter(None, map(str.strip, re.split(r"[;\n]", text))):
        compact = re.sub(r"\s*([~*])\s*", r"\1", line)
        if match := _REGRESSION.fullmatch(compact):
            effects, causes = (side.split("+") for side in match.groups())
            edges += [(cause, effect) for effect in effects for cause in causes]
            nodes += causes + effects
        elif match := _IMPLIED.fullmatch(compact):
            nodes += filter(None, match.groups())
            written.update(filter(None, match.groups()))
        else:
            raise ValueError(
                f"Cannot read {line!r}. The model text may hold regressions among measured "
                "variables ('y ~ a + b'), variances ('a ~~ a') and zero covariances ('a ~~ 0*b')."
            )
    return Graph.from_edges(edges, dict.fromkeys(nodes)), written


def safe_names(labels: Sequence[str]) -> list[str]:
    """The labels, with a distinct stand-in for each that lavaan would not read as one name."""
    taken = set(labels)
    names = []
    for label in labels:
        name = label
        if label in _RESERVED or not (label.isascii() and re.fullmatch(_NAME, label)):
            name = "v_" + re.sub(r"[^A-Za-z0-9]+", "_", label).strip("_")
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    return names
