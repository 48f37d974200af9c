"""Several sections as one study: joining them, describing them, and comparing their conditions."""
