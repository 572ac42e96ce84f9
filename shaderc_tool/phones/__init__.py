"""What a phone's shader compiler makes of a shader, asked of Mesa's drivers with no phone."""
