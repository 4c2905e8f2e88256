"""The statement for a privacy officer: one budget's guarantee, as a page and as data.

`facts` reads a public file, `passages` puts that into words, and `page` and `registry` lay it out.
"""
