"""Exercise sheets: set questions, judge answers, and release the student copy.

Start at `sheet`. An answer becomes plain data (`records`), is read (`reading`), judged
(`questions`, `quantities`, `mistakes`) and shown (`feedback`); `slips` replies where Python stops
first. A solution notebook (`cells`, `source`) gives a `key`, from which `release` makes the student
copy, without its `worked` solutions and after some `checks`.
"""
