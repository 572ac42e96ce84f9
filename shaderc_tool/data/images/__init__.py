"""Image files as 2D objects. `reading` and `writing` load Pillow, so import them on demand."""
