"""What a run found and did, as plain data that reports can show."""
