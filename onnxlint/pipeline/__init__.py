"""`lint()`: find the models, check each, then build and fix as asked."""
