"""The default sharing rule and its sampler."""
