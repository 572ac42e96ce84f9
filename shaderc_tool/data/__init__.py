"""Users' data on the host: arrays, and the files and images that hold them."""
