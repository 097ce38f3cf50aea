"""Measurements of accuracy and speed. They are not installed: run them from the folder `tools`."""
