"""Puts a fit, or the reason that there is none, into tables and sentences."""
