"""Fits any model to data, and draws inferences from the fit."""
