"""Find columns' domains privately. Only `method.py` sees true counts."""
