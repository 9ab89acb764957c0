"""Estimating the parameters of a graph."""
