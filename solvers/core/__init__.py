"""The batched problem and its certificate, which every algorithm shares."""
