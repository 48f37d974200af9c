"""Controls that more than one dock has."""
