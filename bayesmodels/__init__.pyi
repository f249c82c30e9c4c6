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
from .decisions.loss import decide as decide
from .decisions.probabilities import class_posterior as class_posterior
from .models.bayes_rule import BayesRule as BayesRule
from .models.classifier.estimator import BayesClassifier as BayesClassifier
