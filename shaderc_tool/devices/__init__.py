"""Facts about devices: names, limits, quirks and work groups. Opens no driver."""
