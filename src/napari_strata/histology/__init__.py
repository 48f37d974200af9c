"""What the picture shows: the tissue mask, and features around each spot."""
