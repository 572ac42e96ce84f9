"""What a host must allocate and dispatch, in no API's terms."""
