"""The classes that users construct, in the manner of statsmodels."""
