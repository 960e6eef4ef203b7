"""Pictures: the course style, the explorer base, and the plots and explorers of any fit."""
