"""Facts about a kernel that passes and lints share."""
