"""What is open, and its history. Nothing here imports Qt or napari."""
