"""The results of interventions, from a class of graphs and the data."""
