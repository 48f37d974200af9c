"""Ranking embeddings."""
