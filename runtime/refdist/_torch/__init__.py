"""refdist as a backend of `torch.distributed`."""
