"""Which matrix holds the counts, what its genes are called, and normalised copies of it."""
