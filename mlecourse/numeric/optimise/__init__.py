"""Finds maxima, free or constrained, and says how each search ended."""
