"""Solves, integrates and tidies formulas, and tries each result on numbers."""
