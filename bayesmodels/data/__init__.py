"""Users' tables become validated arrays here."""
