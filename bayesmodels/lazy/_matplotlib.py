import matplotlib as mpl
import matplotlib.pyplot as plt

__all__ = ["mpl", "plt"]
