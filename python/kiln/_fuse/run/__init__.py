"""What a rewritten function calls while it runs."""
