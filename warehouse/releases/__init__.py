"""This package lays results out as tables, stores them, publishes them and reads them back."""
