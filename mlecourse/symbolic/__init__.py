"""Worked derivations: the seven steps, moments, invariance, and equivalence of formulas."""
