"""Typed records that stages exchange through their JSON files."""
