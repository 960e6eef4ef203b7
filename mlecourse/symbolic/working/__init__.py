"""Judges a student's own working.

A line is read (`lines`) and compared with the right one (`verdicts`). If it is wrong, the line
before is worked `onward` to see whether it follows, and the `mistakes` are tried on it.
"""
