"""Turns a model and a sample into a likelihood that is quick to evaluate."""
