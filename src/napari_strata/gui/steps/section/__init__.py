"""Opening, checking and saving a section."""
