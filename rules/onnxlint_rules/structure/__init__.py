"""Files and graphs that are malformed, whatever the operators in them."""
