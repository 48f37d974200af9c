"""From counts to candidate embeddings."""
