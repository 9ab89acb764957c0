"""Pictures of graphs, drawn with matplotlib alone."""
