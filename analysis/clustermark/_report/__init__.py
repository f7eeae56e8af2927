"""The HTML page: a module for each part of it, and `page`, which puts them together."""
