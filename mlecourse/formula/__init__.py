"""Reading, evaluating and typesetting formulas."""
