from . import errors as errors
from . import priors as priors
from .diagnostics.report import Diagnosis as Diagnosis
from .errors import BayesModelsError as BayesModelsError
from .errors import BayesModelsWarning as BayesModelsWarning
from .errors import SamplingWarning as SamplingWarning
from .inference.fit import Fit as Fit
from .loading import load as load
from .models.coin import Coin as Coin
from .models.gaussian import Gaussian as Gaussian

__version__: str
