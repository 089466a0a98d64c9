"""Monte-Carlo arithmetic: estimates from replicates, with their errors and intervals."""
