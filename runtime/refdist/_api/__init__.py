"""The functions and groups that users call, with the names of `torch.distributed`."""
