"""The scores that rank embeddings without labels, and their validation."""
