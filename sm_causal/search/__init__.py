"""Search algorithms on integer nodes, and the parts that they share."""
