"""Times kernels on a device, and searches for their fastest schedules."""
