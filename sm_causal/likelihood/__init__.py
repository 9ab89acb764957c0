"""Implied covariances, likelihoods and exact inference."""
