"""Fresh problems. Each of the `topics` draws from `families`, and sets `parts` of a `problem`."""
