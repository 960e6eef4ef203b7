"""Exercise sheets: setting them, feedback on answers, and marking a class."""
