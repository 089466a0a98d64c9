"""One replicate: its random streams, its data and its fits."""
