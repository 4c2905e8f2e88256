"""This package reads the stored files of each format, and migrates a warehouse to the next."""
