"""Finding and learning domains, and describing, judging and correcting any labelling."""
