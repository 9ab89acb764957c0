"""What `fit()` returns, and what its methods return."""
