"""Binary outcomes."""
