"""The picture as evidence: where it lies, where the tissue is, and what it shows around each spot."""
