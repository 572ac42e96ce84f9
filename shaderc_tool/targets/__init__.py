"""The languages that gpushade writes, one to a folder."""
