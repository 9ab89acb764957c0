"""Graphs: marks, reachability, orientation, equivalence and identification."""
