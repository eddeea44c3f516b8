"""What a rule is made of, and how rules are found and run."""
