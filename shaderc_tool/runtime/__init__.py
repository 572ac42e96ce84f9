"""Runs plans on a device: arrays, prepared programs and the queue, above one small interface."""
