"""Typed variables, formulas, weights and sufficient statistics."""
