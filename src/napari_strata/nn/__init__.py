"""Networks, likelihoods and the one training loop."""
