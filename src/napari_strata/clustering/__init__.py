"""Ways to divide an embedding into clusters, and to compare and combine the results."""
