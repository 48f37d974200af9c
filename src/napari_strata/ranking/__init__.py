"""Message passing, and the scores that rank embeddings without labels."""
