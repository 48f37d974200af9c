"""Finding, judging, describing and correcting domains."""
