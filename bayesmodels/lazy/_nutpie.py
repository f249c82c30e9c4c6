import nutpie

__all__ = ["nutpie"]
