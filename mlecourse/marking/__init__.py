"""Mark a class, from its files to the gradebook.

Start at `batch`. Each of the `submissions` is run (`runner`, `sandbox`, `shell`), and its answers
are judged in another process (`marker`). The `results`, with the marks for `written` answers, are
set beside the `roster` (`register`) and written out (`pages`, `tables`, `output`).
`gradescope` marks one notebook, and `progress` a student's own sheets, by the same route.
"""
