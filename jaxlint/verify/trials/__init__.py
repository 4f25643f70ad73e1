"""`--verify --fix`: try each fix on a copy."""
