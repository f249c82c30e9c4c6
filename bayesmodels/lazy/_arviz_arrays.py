from arviz_stats.base import array_stats

__all__ = ["array_stats"]
