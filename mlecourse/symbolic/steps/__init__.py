"""The steps of a derivation, each with its working."""
