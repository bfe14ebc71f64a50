"""Indexed folders of photos and videos: indexing, searching and grouping."""
