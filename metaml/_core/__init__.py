"""Utilities and plain records that every other package may import."""
