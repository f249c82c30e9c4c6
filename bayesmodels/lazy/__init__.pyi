from ._arviz import az as az
from ._arviz_arrays import array_stats as array_stats
from ._matplotlib import mpl as mpl
from ._matplotlib import plt as plt
from ._nutpie import nutpie as nutpie
from ._pymc import pm as pm
from ._pymc import pt as pt
from ._pymc import pytensor as pytensor
