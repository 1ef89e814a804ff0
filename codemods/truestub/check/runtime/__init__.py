"""What the running code says, as seen from outside its process."""
