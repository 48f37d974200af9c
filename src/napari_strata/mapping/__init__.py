"""Maps scRNA-seq cells onto a section through a chain of latent spaces."""
