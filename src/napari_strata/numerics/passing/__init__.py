"""Message passing over an embedding's own neighbours, which both ranking and the SpaGCN sampler use."""
