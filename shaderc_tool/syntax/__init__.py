"""What every stage shares: source positions, diagnostics, types and the typed tree."""
