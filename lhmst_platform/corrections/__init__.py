"""What people decide. It is an input, like the settings."""
