"""Text to typed tree: preprocess, parse, resolve names and types, and check the rules."""
