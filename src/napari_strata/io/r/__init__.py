"""R's saved objects. They are only taken apart: nothing in them is run."""
