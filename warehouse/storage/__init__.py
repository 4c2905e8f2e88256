"""This package opens the warehouse and the public file, and defines their tables and formats."""
