"""Sets working out on a page."""
