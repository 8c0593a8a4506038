"""From a function to one with sites in it."""
