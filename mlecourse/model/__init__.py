"""A model, its distribution, and the data that it is about."""
