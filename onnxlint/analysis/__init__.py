"""What rules ask about a graph."""
