"""Video reading and writing, and timelines."""
