"""Enrolled people and indexed photos, in one SQLite file or one PostgreSQL schema."""
